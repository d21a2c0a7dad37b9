package rig

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
)

// NodeAddress is the address of a node that the rig starts, as its pods see it.
// Every node has the same one, since each has a network of its own.
const NodeAddress = "10.200.0.1"

//go:embed node
var nodeFiles embed.FS

// A node is a set of namespaces in which a whole cluster runs. The files in
// node/ are templates of its configuration, and of the scripts that start it.
type node struct {
	Name, Address, Dir, Tools string
	// pid names the process that made the namespaces.
	pid string
}

// nodeTools returns the folder that .ci/node-tools fills.
func nodeTools() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(root, ".tools", "current", "node"))
	if err != nil {
		return "", fmt.Errorf("run `make node-tools` first: %w", err)
	}
	return dir, nil
}

// CanStartNodes returns why this machine cannot start clusters with pods, or nil if it can.
func CanStartNodes() error {
	const otherwise = "; name the kubeconfigs of other clusters in " + clustersVariable
	if _, err := os.Stat("/sys/fs/cgroup/memory/cgroup.procs"); err != nil {
		return errors.New("starting a node takes Linux with cgroup v1" + otherwise)
	}
	if os.Geteuid() != 0 {
		return errors.New("starting a node takes root" + otherwise)
	}
	return nil
}

// configure writes the node's scripts and configuration files.
func (n *node) configure(flags map[string][]string) error {
	files, err := template.ParseFS(nodeFiles, "node/*")
	if err != nil {
		return err
	}
	for _, file := range files.Templates() {
		var text bytes.Buffer
		if err := file.Execute(&text, n); err != nil {
			return err
		}
		if err := os.WriteFile(n.path(file.Name()), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	for program, lines := range flags {
		if err := os.WriteFile(n.path(program+".flags"), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// boot starts the node, and waits until its namespaces are set up. It ends when the rig closes.
func (n *node) boot(ctx context.Context, r *Rig) error {
	path := []string{os.Getenv("KUBEBUILDER_ASSETS"), os.Getenv("PATH"), "/usr/sbin", "/sbin"}
	cmd := exec.Command("setsid", "--wait", "bash", "run.sh")
	cmd.Dir = n.Dir
	cmd.Env = []string{"NAME=" + n.Name, "ADDRESS=" + n.Address, "TOOLS=" + n.Tools, "PATH=" + strings.Trim(strings.Join(path, ":"), ":")}
	output, err := os.Create(n.path("boot.log"))
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }() // The child has its own descriptor.
	cmd.Stdout, cmd.Stderr = output, output
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.onClose(func() error { return errors.Join(lifeline.Close(), cmd.Wait()) })

	return n.await(ctx, "boot", func() error {
		if _, err := os.Stat(n.path("booted")); err != nil {
			return err
		}
		pid, err := os.ReadFile(n.path("pid"))
		n.pid = strings.TrimSpace(string(pid))
		return err
	})
}

// await polls ready. If that fails, the error has the end of the named program's log.
func (n *node) await(ctx context.Context, program string, ready func() error) error {
	var failed error
	err := Poll(ctx, func() error {
		if why, err := os.ReadFile(n.path("failed")); err == nil {
			failed = errors.New(string(why))
			return nil
		}
		return ready()
	})
	if err = errors.Join(err, failed); err != nil {
		log, _ := os.ReadFile(n.path(program + ".log")) // Without the log, the error must do.
		return fmt.Errorf("%s on %s is not ready: %w\n%s", program, n.Name, err, lastLines(string(log)))
	}
	return nil
}

func (n *node) path(file string) string { return filepath.Join(n.Dir, file) }

// enter returns the arguments with which nsenter runs a program on the node.
func (n *node) enter(program string, args ...string) []string {
	ns := "/proc/" + n.pid + "/ns/"
	return append([]string{"--net=" + ns + "net", "--mount=" + ns + "mnt", "--pid=" + ns + "pid_for_children", "--", program}, args...)
}

func (n *node) ctr(ctx context.Context, args ...string) error {
	_, err := Run(ctx, "", "nsenter", n.enter(filepath.Join(n.Tools, "bin", "ctr"), append([]string{"--namespace", "k8s.io"}, args...)...)...)
	return err
}
