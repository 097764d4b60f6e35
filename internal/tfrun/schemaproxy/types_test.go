package schemaproxy

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func folder(files map[string]string) fstest.MapFS {
	source := fstest.MapFS{}
	for name, text := range files {
		source[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return source
}

func TestWordsIn(t *testing.T) {
	words, err := WordsIn(folder(map[string]string{
		"root/main.tf": `resource "a_quoted" "x" {}
			resource a_bare x {}
			moved { from = module.m["k"].a_moved.x[0] }
			removed { from=a_removed.x }
			import { to = a_imported.x }
			check "c" { data "a_checked" "x" {} }
			ephemeral "with-hyphen_3" "x" {}`,
		"root/more.tf.json":                    `{"resource":{"a_json":{"x":{}}}}`,
		"root/own.tofu":                        `data "a_tofu" "x" {}`,
		"root/a.tftest.hcl":                    `mock_resource "a_mocked" {}`,
		"root/.terraform/modules/modules.json": `{"Modules":[{"Dir":"."},{"Dir":"../beside"},{"Dir":".terraform/modules/m/sub"}]}`,
		"root/.terraform/modules/m/sub/a.tf":   `resource "a_fetched" "x" {}`,
		"beside/a.tf":                          `resource "a_beside" "x" {}`,
		"root/README.md":                       "no_prose",
		"root/.draft.tf":                       "no_hidden",
		"root/folder.tf/a.tf":                  "no_uncalled",
	}), "root")
	must(t, err)
	for word := range strings.FieldsSeq("a_quoted a_bare a_moved a_removed a_imported a_checked with-hyphen_3 a_json a_tofu a_mocked a_fetched a_beside") {
		if !words[word] {
			t.Errorf("%s is missing", word)
		}
	}
	for word := range words {
		if strings.HasPrefix(word, "no_") {
			t.Errorf("%s is there", word)
		}
	}
}

func TestWordsInRefusesWhatItCannotRead(t *testing.T) {
	const list = ".terraform/modules/modules.json"
	for name, source := range map[string]fs.FS{
		"a damaged list":   folder(map[string]string{list: "{"}),
		"a module outside": folder(map[string]string{list: `{"Modules":[{"Dir":"../out"}]}`}),
		"a named pipe":     fstest.MapFS{"main.tf": {Mode: fs.ModeNamedPipe}},
	} {
		if _, err := WordsIn(source, "."); err == nil {
			t.Errorf("%s gave no error", name)
		}
	}
}

func TestMayLackType(t *testing.T) {
	for diagnostic, want := range map[string]bool{
		`main.tf:1: Invalid resource type: The provider hashicorp/aws does not support resource type "aws_vpc".`: true,
		`main.tf:1: Invalid data source: The provider hashicorp/aws does not support data source "aws_vpc".`:     true,
		`Invalid ephemeral resource`:                                        true,
		`no schema available for aws_vpc.a while reading state`:             true,
		`unknown resource type "aws_vpc"`:                                   true,
		`Failed to load plugin schemas`:                                     true,
		`Missing required argument: The argument "region" is required`:      true,
		`Unsupported argument: An argument named "a" is not expected here.`: false,
		`aws_vpc.a (main.tf:1): reading EC2 VPC: AccessDenied`:              false,
		`Plugin did not respond`:                                            false,
	} {
		if MayLackType(diagnostic) != want {
			t.Errorf("%s: want %t", diagnostic, want)
		}
	}
}
