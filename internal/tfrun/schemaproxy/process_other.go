//go:build !linux

package schemaproxy

import "syscall"

// dieWithParent has no equivalent here. The supervisor ends Terraform's whole process group.
func dieWithParent() *syscall.SysProcAttr { return nil }
