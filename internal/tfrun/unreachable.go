package tfrun

import (
	"regexp"
	"strings"

	"github.com/sctf/sctf/internal/tfrun/providers"
)

// ErrUnreachable marks an Init that failed because the source of a provider or module had an
// outage: a server's error, throttling, a timeout or a broken connection.
var ErrUnreachable = providers.ErrUnreachable

var (
	// quoted matches the names and addresses in a report, which are the author's own words.
	quoted = regexp.MustCompile(`"[^"]*"|'\S*'`)

	// outage matches what the engines, git and ssh say of a failure that may pass by itself.
	outage = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`: (408|429|5\d\d)\b`,
		// Terraform gives no cause when service discovery has retried a status and given up.
		`giving up after \d+ attempt\(s\)\.?$`,
		`(i/o|handshake) timeout|timeout exceeded|deadline exceeded|timed out`,
		`connection (refused|reset)|failed to connect|no route to host|network is unreachable`,
		`(:|unexpected|early) EOF\b|broken pipe|stream error|sent GOAWAY|empty reply from server|non-properly terminated`,
		`server misbehaving|temporary failure in name resolution`,
	}, "|"))
)

// moduleSourceUnreachable reports whether init could not fetch a module because of an outage.
// Terraform fetches modules itself, so its words are all there is to go by.
func moduleSourceUnreachable(d Diagnostic) bool {
	if d.Summary != "Error accessing remote module registry" && d.Summary != "Failed to download module" {
		return false
	}
	unwrapped := strings.Join(strings.Fields(d.Detail), " ")
	return outage.MatchString(quoted.ReplaceAllString(unwrapped, ""))
}
