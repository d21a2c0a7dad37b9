package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Plain makes text safe for a terminal: it spells out control characters,
// such as those of an escape sequence, other than those in keep.
func Plain(text, keep string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Printf writes results to standard output, made plain.
func (a *App) Printf(format string, args ...any) {
	_, _ = fmt.Fprint(a.Out, Plain(fmt.Sprintf(format, args...), "\n")) // a closed pipe ends the process
}

// Progress writes one line to standard error, made plain.
func (a *App) Progress(format string, args ...any) {
	_, _ = fmt.Fprintln(a.Err, Plain(fmt.Sprintf(format, args...), "\n"))
}

// Table prints rows in columns; the first row is the heading.
func (a *App) Table(rows [][]string) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Plain(cell, "")
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a Builder cannot fail
	}
	_ = w.Flush()
	for line := range strings.Lines(table.String()) {
		a.Printf("%s\n", strings.TrimRight(line, " \n"))
	}
}

// Format is the value of -o.
type Format string

// The formats besides the default text.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Wide Format = "wide"
	// Markdown is for a comment on a pull request. Only a plan has it.
	Markdown Format = "markdown"
)

// formatFlag is the -o flag of one command.
type formatFlag struct {
	chosen  Format
	allowed []string
}

// AddFormat gives a command the -o flag, with any formats of its own.
func AddFormat(cmd *cobra.Command, more ...Format) *Format {
	flag := new(formatFlag)
	for _, format := range append([]Format{JSON, YAML, Wide}, more...) {
		flag.allowed = append(flag.allowed, string(format))
	}
	cmd.Flags().VarP(flag, "output", "o", flag.choices())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(flag.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return &flag.chosen
}

func (f *formatFlag) choices() string {
	last := len(f.allowed) - 1
	return strings.Join(f.allowed[:last], ", ") + " or " + f.allowed[last]
}

func (f *formatFlag) String() string { return string(f.chosen) }

// Type implements pflag.Value.
func (*formatFlag) Type() string { return "format" }

// Set implements pflag.Value.
func (f *formatFlag) Set(value string) error {
	if !slices.Contains(f.allowed, value) {
		return errors.New("use " + f.choices())
	}
	f.chosen = Format(value)
	return nil
}

// Print writes a result as JSON or YAML, or else calls text.
func (a *App) Print(format Format, result any, text func()) error {
	switch format {
	case JSON:
		encoder := json.NewEncoder(a.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	case YAML:
		doc, err := yaml.Marshal(result)
		if err == nil {
			_, err = a.Out.Write(doc)
		}
		return err
	}
	text()
	return nil
}

// listTable prints rows whose last column is for -o wide, or a note if there is only the heading.
func (a *App) listTable(format Format, rows [][]string, none string) {
	if len(rows) == 1 {
		a.Progress("%s", none)
		return
	}
	for i, row := range rows {
		if format != Wide {
			rows[i] = row[:len(row)-1]
		}
	}
	a.Table(rows)
}
