//go:build bench

package bench

import (
	"fmt"

	"github.com/sctf/sctf/e2e/harness"
)

// product is pairs of an IAM role and a Parameter Store parameter.
type product struct {
	pairs int
	// aliased gives the roles one provider configuration, and the parameters another.
	aliased bool
}

var twoResources, twoAliases, manyResources = product{pairs: 1}, product{pairs: 1, aliased: true}, product{pairs: 100}

const pairs = `
variable "name" { type = string }
variable "text" { type = string }

resource "aws_iam_role" "this" {
  count       = %[1]d
  provider    = %[2]s
  name        = "${var.name}-${count.index}"
  description = var.text
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_ssm_parameter" "this" {
  count    = %[1]d
  provider = %[3]s
  name     = "${var.name}-${count.index}"
  type     = "String"
  value    = var.text
}

output "role" { value = aws_iam_role.this[0].arn }
`

const aliases = `
provider "aws" { alias = "near" }

provider "aws" {
  alias  = "far"
  region = "us-west-2"
}
`

func (p product) source() string {
	if p.aliased {
		return aliases + fmt.Sprintf(pairs, p.pairs, "aws.near", "aws.far")
	}
	return fmt.Sprintf(pairs, p.pairs, "aws", "aws")
}

func (p product) stack(w *harness.World) *harness.Stack {
	s := w.NewStack()
	s.Upload("main.tf", p.source())
	return s
}
