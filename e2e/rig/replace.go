package rig

import "context"

// Replace stops the process, and starts another binary with the same arguments.
func (p *Process) Replace(binary string) (*Process, error) {
	p.Stop()
	return p.rig.Start(p.Name, binary, p.cmd.Args[1:]...)
}

// Replace moves the hub to another binary, and waits until it is ready.
func (h *Hub) Replace(ctx context.Context, binary string) (err error) {
	if h.Process, err = h.Process.Replace(binary); err != nil {
		return err
	}
	return h.await(ctx)
}
