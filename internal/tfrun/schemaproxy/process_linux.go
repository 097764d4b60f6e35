package schemaproxy

import "syscall"

// dieWithParent keeps a provider from going on with its work after its proxy was killed. The signal
// comes when the starting thread ends, which Go lets happen only to a thread that was locked.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
