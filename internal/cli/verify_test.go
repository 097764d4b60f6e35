package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestVerifyScripts(t *testing.T) {
	runScripts(t, "verify", testscript.Params{Cmds: map[string]func(*testscript.TestScript, bool, []string){"sign": signWithNewKey}})
}

// signWithNewKey is `sign FILE NAME`: it writes NAME.sig and NAME.pem, and sets $NAME to the signature.
func signWithNewKey(ts *testscript.TestScript, _ bool, args []string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	digest := sha256.Sum256([]byte(ts.ReadFile(args[0])))
	der, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
	ts.Check(err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	ts.Check(err)
	signature := base64.StdEncoding.EncodeToString(der)
	ts.Setenv(args[1], signature)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]+".sig"), []byte(signature+"\n"), 0o644))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]+".pem"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), 0o644))
}
