// Package secrets is the local AWS's Secrets Manager and Parameter Store, as far as reading goes.
// Values are kept in memory only.
package secrets

import (
	"encoding/base64"
	"net/http"
	"strings"
	"sync"

	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
)

// Vault holds secrets and parameters by ARN.
type Vault struct {
	mu       sync.Mutex
	values   map[string]string
	emulator string
}

// Register serves GetSecretValue and GetParameter.
func Register(g *gateway.Gateway) *Vault {
	v := &Vault{values: map[string]string{}}
	g.Register("secretsmanager", gateway.JSON, map[string]gateway.Handler{"GetSecretValue": v.getSecretValue})
	g.Register("ssm", gateway.JSON, map[string]gateway.Handler{"GetParameter": v.getParameter})
	return v
}

// SetEmulator sends authorised reads of what the vault lacks to an emulator.
func (v *Vault) SetEmulator(url string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.emulator = url
}

// PutSecret stores a secret.
func (v *Vault) PutSecret(arn, value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.values[arn] = value
}

// PutParameter stores a SecureString parameter.
func (v *Vault) PutParameter(arn, value string) { v.PutSecret(arn, value) }

// Delete removes a secret or a parameter.
func (v *Vault) Delete(arn string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.values, arn)
}

// find also takes a secret's ARN without the six characters that Secrets Manager appends.
func (v *Vault) find(arn string) (full, value string, ok bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if value, ok := v.values[arn]; ok {
		return arn, value, true
	}
	for full, value := range v.values {
		if strings.Contains(arn, ":secretsmanager:") && strings.HasPrefix(full, arn+"-") && len(full) == len(arn)+len("-abcdef") {
			return full, value, true
		}
	}
	return arn, "", false
}

// read authorises the call and hands the value to answer. A region sees only its own values.
func (v *Vault) read(c *gateway.Call, arn string, absent error, answer func(arn, value string) any) (any, error) {
	arn, value, ok := v.find(arn)
	if err := c.Authorize(iampolicy.Access{Action: c.Service + ":" + c.Operation, Resource: arn}); err != nil {
		return nil, err
	}
	if ok && strings.Contains(arn, ":"+c.Service+":"+c.Region+":") {
		return answer(arn, value), nil
	}
	v.mu.Lock()
	emulator := v.emulator
	v.mu.Unlock()
	if emulator == "" {
		return nil, absent
	}
	return c.Forward(emulator)
}

func (v *Vault) getSecretValue(c *gateway.Call) (any, error) {
	var in struct{ SecretID string }
	if err := c.Decode(&in); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(in.SecretID, "arn:") {
		in.SecretID = c.ARN("secret:" + in.SecretID)
	}
	absent := gateway.Errorf(http.StatusBadRequest, "ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
	return v.read(c, in.SecretID, absent, func(arn, value string) any {
		return struct{ ARN, SecretString string }{arn, value}
	})
}

func (v *Vault) getParameter(c *gateway.Call) (any, error) {
	var in struct {
		Name           string
		WithDecryption bool
	}
	if err := c.Decode(&in); err != nil {
		return nil, err
	}
	arn := in.Name
	if !strings.HasPrefix(arn, "arn:") {
		arn = c.ARN("parameter/" + strings.TrimPrefix(in.Name, "/"))
	}
	absent := gateway.Errorf(http.StatusBadRequest, "ParameterNotFound", "Parameter %s not found.", in.Name)
	return v.read(c, arn, absent, func(arn, value string) any {
		if !in.WithDecryption {
			// AWS answers with ciphertext, not an error; any other text shows the omission as well.
			value = base64.StdEncoding.EncodeToString([]byte(arn))
		}
		type parameter struct{ ARN, Name, Type, Value string }
		return struct{ Parameter parameter }{parameter{arn, in.Name, "SecureString", value}}
	})
}
