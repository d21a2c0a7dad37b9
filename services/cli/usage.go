package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// comparing is the annotation of a command that, like kubectl diff, exits with 1
// for a difference, and so with 2 for any failure.
const comparing = "comparing"

// conform makes a command, and those below it, treat mistakes as all others do.
func conform(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		conform(sub)
	}
	// A first word that no subcommand has is a mistake, unless the command takes arguments itself.
	if cmd.HasSubCommands() && cmd.Use == cmd.Name() {
		cmd.Args = noSuchCommand
	}
	if !cmd.Runnable() {
		// Cobra checks the arguments only of a command that runs.
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if cmd.Args == nil {
		cmd.Args = cobra.ArbitraryArgs
	}
	check, complete := cmd.Args, cmd.ValidArgsFunction
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		return withUsage(cmd, cmp.Or(check(cmd, args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()))
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		switch {
		case cmd.Name() != "help" && check(cmd, append(args, word)) != nil:
			return nil, cobra.ShellCompDirectiveNoFileComp
		case complete == nil:
			return nil, cobra.ShellCompDirectiveDefault
		}
		return complete(cmd, args, word)
	}
}

func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	message := fmt.Sprintf("unknown command %q for %q", args[0], cmd.CommandPath())
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		message += fmt.Sprintf("; did you mean %q?", near[0])
	}
	return errors.New(message)
}

// withUsage follows a mistake in a command line with the right form.
func withUsage(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nusage: %s\n`%s --help` has examples", err, cmd.UseLine(), cmd.CommandPath())
}

// addBuiltIns adds cobra's own commands, early enough for conform to see them.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Short, cmd.Long = "Print the script with which a shell completes commands and names", ""
			cmd.Example = "  source <(pennant completion bash)"
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args) // what it cannot find is in rest
				return noSuchCommand(topic, rest)
			}
		}
	}
}
