package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Process is a program that the rig started.
type Process struct {
	// Name labels the process in errors and logs.
	Name string

	rig    *Rig
	cmd    *exec.Cmd
	output string
	done   chan struct{}
}

// Start runs a program until it is stopped or the rig closes.
func (r *Rig) Start(name, binary string, args ...string) (*Process, error) {
	output, err := os.CreateTemp(r.Dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }() // The child has its own descriptor.

	cmd := exec.Command(binary, args...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{Name: name, rig: r, cmd: cmd, output: output.Name(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		close(p.done)
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes = append(r.processes, p)
	return p, nil
}

// Again kills the process if it still runs, and starts the same command anew.
func (p *Process) Again() (*Process, error) {
	p.Kill()
	return p.rig.Start(p.Name, p.cmd.Path, p.cmd.Args[1:]...)
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only when the process has already ended.
	<-p.done
}

// Stop asks the process to end, and kills it if it takes more than half a minute.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // As in Kill.
	select {
	case <-p.done:
	case <-time.After(30 * time.Second):
		p.Kill()
	}
}

// Output returns all that the process has printed.
func (p *Process) Output() string {
	data, err := os.ReadFile(p.output)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// Tail returns the last lines that the process has printed.
func (p *Process) Tail() string { return lastLines(p.Output()) }

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}

// Await polls ready, and fails early if the process ends.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	var ended error
	err := Poll(ctx, func() error {
		select {
		case <-p.done:
			ended = errors.New(p.cmd.ProcessState.String())
			return nil
		default:
			return ready()
		}
	})
	if err = errors.Join(err, ended); err != nil {
		return fmt.Errorf("%s is not ready: %w\n%s", p.Name, err, p.Tail())
	}
	return nil
}

// RSS returns the process's resident memory in bytes.
func (p *Process) RSS(ctx context.Context) (int64, error) {
	var text string
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())); err == nil {
		_, text, _ = strings.Cut(string(status), "VmRSS:")
		text, _, _ = strings.Cut(text, "kB")
	} else if text, err = Run(ctx, "", "ps", "-o", "rss=", "-p", strconv.Itoa(p.PID())); err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return kib << 10, err
}

// Run runs a program to its end and returns its standard output. The error holds its standard error.
func Run(ctx context.Context, stdin, binary string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return stdout.String(), nil
}
