package engine_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/opentofu/tofudl/branding"

	"github.com/sctf/sctf/internal/tfrun/engine"
)

const oneYear = 365 * 24 * 60 * 60

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func in2021(lifetime uint32) *packet.Config {
	return &packet.Config{
		Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: lifetime,
		Time: func() time.Time { return time.Date(2021, 4, 20, 0, 0, 0, 0, time.UTC) },
	}
}

// publisher makes a key of 2021 that signs with a subkey, as HashiCorp's does. A lifetime of 0 has no end.
func publisher(t *testing.T, keyLifetime, subkeyLifetime uint32) *openpgp.Entity {
	t.Helper()
	key, err := openpgp.NewEntity("publisher", "", "", in2021(keyLifetime))
	check(t, err)
	check(t, key.AddSigningSubkey(in2021(subkeyLifetime)))
	return key
}

func publicKey(t *testing.T, key *openpgp.Entity) string {
	t.Helper()
	var text strings.Builder
	encoder, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	check(t, err)
	check(t, key.Serialize(encoder))
	check(t, encoder.Close())
	return text.String()
}

// signedIn2021 returns an installer that trusts key, of a release that key signed.
func signedIn2021(t *testing.T, key *openpgp.Entity, through mirror) engine.Installer {
	t.Helper()
	var signature bytes.Buffer
	signed := false
	i := installer(t, func(w http.ResponseWriter, r *http.Request, body []byte) {
		if strings.HasSuffix(r.URL.Path, ".sig") {
			body = signature.Bytes()
		}
		if signed {
			through(w, r, body)
		} else {
			faithful(w, r, body)
		}
	}, tiny(t, engine.Terraform, offered))
	resp, err := http.Get(i.Sources.TerraformURL + "/terraform/" + offered + "/terraform_" + offered + "_SHA256SUMS")
	check(t, err)
	defer resp.Body.Close()
	sums, err := io.ReadAll(resp.Body)
	check(t, err)
	check(t, openpgp.DetachSign(&signature, key, bytes.NewReader(sums), in2021(0)))
	signed = true
	i.Sources.TerraformKey = publicKey(t, key)
	return i
}

func TestTerraformSignedByAKeyThatHasExpired(t *testing.T) {
	t.Parallel()
	redirected := func(w http.ResponseWriter, r *http.Request, body []byte) {
		if r.URL.RawQuery == "" {
			http.Redirect(w, r, "/mirror"+r.URL.Path+"?signed", http.StatusFound)
			return
		}
		faithful(w, r, body)
	}
	for name, i := range map[string]engine.Installer{
		"subkey":           signedIn2021(t, publisher(t, 0, oneYear), faithful),
		"whole key":        signedIn2021(t, publisher(t, oneYear, 0), faithful),
		"behind redirects": signedIn2021(t, publisher(t, oneYear, oneYear), redirected),
	} {
		if _, err := i.Ensure(t.Context(), engine.Terraform, offered); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnExpiredKeyExcusesNothingElse(t *testing.T) {
	t.Parallel()
	key := publisher(t, oneYear, oneYear)
	changing := func(suffix string) engine.Installer {
		return signedIn2021(t, key, func(w http.ResponseWriter, r *http.Request, body []byte) {
			if strings.HasSuffix(r.URL.Path, suffix) {
				body[5] ^= 1
			}
			faithful(w, r, body)
		})
	}
	wantRefusal(t, changing("SHA256SUMS"), engine.Terraform, offered, engine.ErrSignature, "mirror")
	wantRefusal(t, changing(".zip"), engine.Terraform, offered, engine.ErrChecksum, "expected")

	i := signedIn2021(t, key, faithful)
	i.Sources.TerraformKey = publicKey(t, publisher(t, oneYear, oneYear))
	wantRefusal(t, i, engine.Terraform, offered, engine.ErrSignature, "unknown entity")

	check(t, key.RevokeSubkey(&key.Subkeys[len(key.Subkeys)-1], packet.KeyCompromised, "", in2021(0)))
	i.Sources.TerraformKey = publicKey(t, key)
	wantRefusal(t, i, engine.Terraform, offered, engine.ErrSignature, "revoked")
}

// tofudl too judges a key by today's date. That does no harm while its key has no end.
func TestOpenTofusKeyNeverExpires(t *testing.T) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(branding.DefaultGPGKey))
	check(t, err)
	if _, ok := keys[0].SigningKey(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)); !ok {
		t.Error("OpenTofu's key expires, and no release would install after that")
	}
}
