package run

import "time"

// Revision is what one apply used. With its saved bytes it runs again without the artifact.
type Revision struct {
	ID   string    `json:"ID"`
	Time time.Time `json:"Time"`
	Spec Spec      `json:"Spec"`
	// Artifact and Modules are SHA-256 digests of saved bytes.
	Artifact      string            `json:"Artifact"`
	ArtifactName  string            `json:"ArtifactName"`
	Modules       string            `json:"Modules,omitempty"`
	Lock          string            `json:"Lock,omitempty"`
	Engine        string            `json:"Engine"`
	EngineVersion string            `json:"EngineVersion"`
	Providers     map[string]string `json:"Providers,omitempty"`
}
