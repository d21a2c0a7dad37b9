// Package cli is the pennant command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// The headings under which help lists the commands.
const (
	groupRun     = "run"
	groupChange  = "change"
	groupInspect = "inspect"
	groupOperate = "operate"
)

var commands []func(*App) *cobra.Command

// register adds top-level commands. Each file registers its own, and sets
// their GroupID.
func register(constructors ...func(*App) *cobra.Command) {
	commands = append(commands, constructors...)
}

// ExitError ends the command with a code of its choice. With no Err, nothing is
// printed.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return fmt.Sprint(e.Err) }
func (e *ExitError) Unwrap() error { return e.Err }

// NewRoot returns the command tree.
func NewRoot(app *App) *cobra.Command {
	root := &cobra.Command{
		Use:   "pennant",
		Short: "Place Kubernetes resources across a fleet of clusters",
		Example: `  pennant demo
  pennant hub --data ./hub
  pennant status --kubeconfig ./hub/admin.kubeconfig`,
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetIn(app.In)
	root.SetOut(app.Out)
	root.SetErr(app.Err)
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run a hub and add clusters:"},
		&cobra.Group{ID: groupChange, Title: "Change the fleet:"},
		&cobra.Group{ID: groupInspect, Title: "See what is and was:"},
		&cobra.Group{ID: groupOperate, Title: "Look after a hub:"},
	)
	app.addFlags(root)
	for _, constructor := range commands {
		root.AddCommand(constructor(app))
	}
	root.SetFlagErrorFunc(withUsage)
	addBuiltIns(root)
	conform(root)
	return root
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	app := &App{In: in, Out: out, Err: errOut}
	root := NewRoot(app)
	// Given nil, cobra would read the process's arguments.
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit := &ExitError{Code: 1, Err: err}
	if _, compares := cmd.Annotations[comparing]; compares {
		exit.Code = 2
	}
	errors.As(err, &exit)
	if exit.Err != nil {
		app.Progress("error: %v", app.advise(err))
	}
	return exit.Code
}
