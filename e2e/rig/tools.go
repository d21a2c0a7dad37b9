package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const module = "github.com/pennant-fleet/pennant"

// Tool finds a program such as etcd or kubectl in KUBEBUILDER_ASSETS or on PATH.
func Tool(name string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither on PATH nor in KUBEBUILDER_ASSETS: run the tests with `make e2e`, which gets it", name)
	}
	return path, nil
}

// OldAPIServer returns a kube-apiserver one minor version behind the one that Tool finds.
func OldAPIServer() (string, error) {
	path := os.Getenv("PENNANT_OLD_APISERVER")
	if path == "" {
		return "", errors.New("PENNANT_OLD_APISERVER does not name an older kube-apiserver: run the tests with `make e2e`, which gets one")
	}
	return exec.LookPath(path)
}

var builds = map[string]func() (string, error){
	"pennant":       sync.OnceValues(func() (string, error) { return build("pennant") }),
	"pennant-agent": sync.OnceValues(func() (string, error) { return build("pennant-agent") }),
}

// BinVariable names the folder from which Binary takes the programs.
const BinVariable = "PENNANT_BIN"

// Binary returns the path of pennant or pennant-agent. It is taken from the
// folder PENNANT_BIN when that is set, and otherwise built into bin/ once per run.
func Binary(name string) (string, error) {
	if dir := os.Getenv(BinVariable); dir != "" {
		return exec.LookPath(filepath.Join(dir, name))
	}
	built, ok := builds[name]
	if !ok {
		return "", fmt.Errorf("%q is not one of Pennant's programs", name)
	}
	return built()
}

// Root returns the repository's top folder.
func Root() (string, error) {
	dir, err := Run(context.Background(), "", "go", "list", "-m", "-f", "{{.Dir}}", module)
	return strings.TrimSpace(dir), err
}

func build(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", name)
	_, err = Run(context.Background(), "", "go", "build", "-o", path, module+"/services/cmd/"+name)
	return path, err
}
