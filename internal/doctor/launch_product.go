package doctor

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/hashicorp/go-version"
)

const (
	// logicalID is the stack's one resource.
	logicalID = "Probe"
	// messageName is the product's variable and output, and the stack's output.
	messageName = "message"
	// launchDescription marks a stack as a launch's. With another text, earlier launches could not be cleaned up.
	launchDescription = "Made by sctf doctor --launch, which deletes it again. It creates nothing."
)

// operation is one of the three things that a launch does to its stack.
type operation struct {
	name, doing string
	// message goes into the product, and has to come out of it.
	message string
	// The resource is retained until an update has shown that the hub works. Before that, deleting
	// the stack sends no request, so it does not wait for a hub that cannot answer.
	deletionPolicy string
	complete       types.StackStatus
}

var (
	createStack = operation{"Create", "Creating", "created", "Retain", types.StackStatusCreateComplete}
	updateStack = operation{"Update", "Updating", "updated", "Delete", types.StackStatusUpdateComplete}
	deleteStack = operation{name: "Delete", doing: "Deleting", complete: types.StackStatusDeleteComplete}
	operations  = []operation{createStack, updateStack, deleteStack}
)

const (
	moduleWithResource = `variable "message" { type = string }
resource "terraform_data" "probe" { input = var.message }
output "message" { value = terraform_data.probe.output }
`
	moduleWithOutputOnly = `variable "message" { type = string }
output "message" { value = var.message }
`
)

// launchModule needs no provider. Terraform has had terraform_data since 1.4, and OpenTofu always.
func launchModule(terraformVersion string) string {
	v, err := version.NewVersion(terraformVersion)
	if err != nil || v.LessThan(version.Must(version.NewVersion("1.4.0"))) {
		return moduleWithOutputOnly
	}
	return moduleWithResource
}

// artifactKey is not under the stack's bare name, where people keep artifacts of their own.
func (l *Launch) artifactKey() string { return "sctf/doctor/" + l.Stack + "/main.tf" }

func (l *Launch) template(op operation, artifact string) (string, error) {
	type object = map[string]any
	body, err := json.Marshal(object{
		"Description": launchDescription,
		"Resources": object{logicalID: object{
			"Type":           "Custom::TerraformStack",
			"DeletionPolicy": op.deletionPolicy,
			"Properties": object{
				"ServiceToken":         l.launcher,
				"ServiceTimeout":       strconv.Itoa(int(l.Timeout / time.Second)),
				"LaunchRoleArn":        l.role,
				"TerraformArtifactUrl": artifact,
				"TerraformVariables":   object{messageName: op.message},
			},
		}},
		"Outputs": object{messageName: object{"Value": object{"Fn::GetAtt": []string{logicalID, "Outputs." + messageName}}}},
	})
	return string(body), err
}
