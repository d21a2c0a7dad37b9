// Package manual writes the manual's reference pages from the command tree and
// the CRDs. Its tests fail when a page is stale or a link leads nowhere.
package manual

//go:generate go test . -run Reference -rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const generated = "<!-- Written by `go generate ./services/cli/manual`. Do not edit. -->\n\n"

// Commands returns the reference page for pennant and pennant-agent.
func Commands(root, agent *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Command reference\n\n" + generated +
		"Results go to standard output, and progress and errors to standard error, with no colour. A failure exits with 1, unless the command says otherwise. " +
		"`PLACEMENT` is a ClusterResourcePlacement's name, or a ResourcePlacement's with `-n` or as `NAMESPACE/NAME`. " +
		"[pennant-agent](#pennant-agent) is a program of its own.\n\n| To | Commands |\n|---|---|\n")
	var listed []*cobra.Command
	for _, group := range root.Groups() {
		var links []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				links, listed = append(links, fmt.Sprintf("[%s](#%[1]s)", cmd.Name())), append(listed, cmd)
			}
		}
		fmt.Fprintf(&page, "| %s | %s |\n", strings.TrimSuffix(group.Title, ":"), strings.Join(links, ", "))
	}
	page.WriteString("\nEvery command takes:\n")
	writeFlags(&page, root.PersistentFlags())
	for _, cmd := range listed {
		writeCommand(&page, cmd, "##")
	}
	writeCommand(&page, agent, "##")
	return page.String()
}

func writeCommand(page *strings.Builder, cmd *cobra.Command, heading string) {
	path := cmd.CommandPath()
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	fmt.Fprintf(page, "\n%s %s\n\n`%s%s`\n\n%s\n", heading, path[strings.Index(path, " ")+1:], strings.TrimSuffix(path, cmd.Name()), cmd.Use, oneLine(about))
	writeFlags(page, cmd.LocalFlags())
	for _, sub := range cmd.Commands() {
		writeCommand(page, sub, "###")
	}
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if flags.HasAvailableFlags() {
		page.WriteString("\n")
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		fmt.Fprintf(page, "- `%s`: %s\n", name, oneLine(usage))
	})
}

// oneLine joins wrapped text, and keeps Markdown from reading it as markup.
func oneLine(text string) string {
	return strings.NewReplacer("<", "&lt;", "|", `\|`, "*", `\*`).Replace(strings.Join(strings.Fields(text), " "))
}
