package providers

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/zclconf/go-cty/cty"
)

// LockFileName is the dependency lock file of a root module.
const LockFileName = ".terraform.lock.hcl"

const zipScheme = "zh:"

// Selection is one entry of a lock file.
type Selection struct {
	Provider tfaddr.Provider
	Version  string
	Hashes   []string
}

// InstallPath is the folder, within a root module, from which an engine starts the provider.
func (s Selection) InstallPath() string {
	p := s.Provider
	return path.Join(".terraform/providers", p.Hostname.ForDisplay(), p.Namespace, p.Type, s.Version, Platform)
}

// Lock is a dependency lock file.
type Lock map[tfaddr.Provider]Selection

// ParseLock reads a lock file. Empty input is an empty lock.
func ParseLock(data []byte) (Lock, error) {
	var content struct {
		Providers []struct {
			Address string    `hcl:"address,label"`
			Version string    `hcl:"version"`
			Hashes  []string  `hcl:"hashes,optional"`
			Range   hcl.Range `hcl:",def_range"`
			Rest    hcl.Body  `hcl:",remain"`
		} `hcl:"provider,block"`
		Rest hcl.Body `hcl:",remain"`
	}
	file, diags := hclsyntax.ParseConfig(data, LockFileName, hcl.InitialPos)
	if !diags.HasErrors() {
		diags = gohcl.DecodeBody(file.Body, nil, &content)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	lock := Lock{}
	for _, block := range content.Providers {
		where := fmt.Sprintf("%s:%d", LockFileName, block.Range.Start.Line)
		provider, err := tfaddr.ParseProviderSource(block.Address)
		if err != nil || !provider.HasKnownNamespace() {
			return nil, fmt.Errorf("%s: %q is not a provider address such as registry.terraform.io/hashicorp/aws", where, block.Address)
		}
		if _, twice := lock[provider]; twice {
			return nil, fmt.Errorf("%s: provider %s is locked twice", where, provider)
		}
		if !validVersion(block.Version) {
			return nil, fmt.Errorf("%s: %q is not an exact version of provider %s", where, block.Version, provider)
		}
		lock[provider] = Selection{Provider: provider, Version: block.Version, Hashes: block.Hashes}
	}
	return lock, nil
}

// Sorted returns the entries in order of address.
func (l Lock) Sorted() []Selection {
	return slices.SortedFunc(maps.Values(l), func(a, b Selection) int {
		return strings.Compare(a.Provider.String(), b.Provider.String())
	})
}

// WithoutHashes returns the versions alone.
func (l Lock) WithoutHashes() Lock {
	bare := Lock{}
	for provider, selection := range l {
		bare[provider] = Selection{Provider: provider, Version: selection.Version}
	}
	return bare
}

// Bytes returns the lock file's text.
func (l Lock) Bytes() []byte {
	file := hclwrite.NewEmptyFile()
	for _, selection := range l.Sorted() {
		body := file.Body().AppendNewBlock("provider", []string{selection.Provider.String()}).Body()
		body.SetAttributeValue("version", cty.StringVal(selection.Version))
		var hashes []cty.Value
		for _, hash := range slices.Compact(slices.Sorted(slices.Values(selection.Hashes))) {
			hashes = append(hashes, cty.StringVal(hash))
		}
		if len(hashes) > 0 {
			body.SetAttributeValue("hashes", cty.ListVal(hashes))
		}
	}
	return file.Bytes()
}

// check enforces the entry against a package's hashes. Terraform would accept an unpacked
// package unverified where the entry has only zh: hashes; this does not.
func (s Selection) check(actual []string) error {
	if len(s.Hashes) == 0 || shareHash(s.Hashes, actual) {
		return nil
	}
	problem := fmt.Sprintf("the package (%s) matches none of the checksums in %s", strings.Join(actual, ", "), LockFileName)
	if !slices.ContainsFunc(actual, isZipHash) && slices.ContainsFunc(s.Hashes, isZipHash) {
		problem += ", whose zh: checksums cannot be checked because the mirror has it unpacked (its zip would do)"
	}
	return fmt.Errorf("%s; if you trust it, run `terraform providers lock -platform=%s` and publish the product again", problem, Platform)
}

func shareHash(a, b []string) bool {
	return slices.ContainsFunc(a, func(hash string) bool { return slices.Contains(b, hash) })
}

func isZipHash(hash string) bool { return strings.HasPrefix(hash, zipScheme) }

func onlyZipHashes(hashes []string) bool {
	return len(hashes) > 0 && !slices.ContainsFunc(hashes, func(hash string) bool { return !isZipHash(hash) })
}
