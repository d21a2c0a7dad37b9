package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// eachCommand visits Pennant's own commands.
func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		if sub.Name() != "help" && cmd.Name() != "completion" {
			eachCommand(sub, visit)
		}
	}
}

// execute runs a command line with no hub to reach.
func execute(t *testing.T, line string) (code int, out, errOut string) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var stdout, stderr strings.Builder
	code = Main(t.Context(), strings.Fields(line)[1:], strings.NewReader(""), &stdout, &stderr)
	return code, stdout.String(), stderr.String()
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	eachCommand(NewRoot(&App{}), func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary or an example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			words := exampleWords(line)
			if words == nil {
				continue
			}
			example, rest, err := NewRoot(&App{}).Find(words)
			if err == nil {
				err = example.ParseFlags(rest)
			}
			if err == nil {
				err = example.ValidateArgs(example.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", strings.TrimSpace(line), err)
			}
		}
	})
}

// exampleWords returns the arguments that a line of shell gives to pennant.
func exampleWords(line string) []string {
	_, line, found := strings.Cut(line, "pennant ")
	if !found {
		return nil
	}
	parts := strings.Split(line, `"`)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "quoted"
	}
	line = strings.Join(parts, "") + "\n"
	return strings.Fields(line[:strings.IndexAny(line, "|<>#)&\n")])
}

func TestFlagsMeanWhatTheyMeanToKubectl(t *testing.T) {
	shorthands := map[string]string{"namespace": "n", "output": "o", "filename": "f", "recursive": "R", "watch": "w"}
	eachCommand(NewRoot(&App{}), func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if want, known := shorthands[flag.Name]; known && flag.Shorthand != want {
				t.Errorf("%s --%s is not -%s", cmd.CommandPath(), flag.Name, want)
			}
			if _, isFormat := flag.Value.(*formatFlag); isFormat != (flag.Shorthand == "o") {
				t.Errorf("%s --%s: -o is for json, yaml or wide", cmd.CommandPath(), flag.Name)
			}
			if _, completes := cmd.GetFlagCompletionFunc(flag.Name); !completes && (flag.Name == "cluster" || flag.Name == "placement") {
				t.Errorf("%s --%s does not complete names", cmd.CommandPath(), flag.Name)
			}
		})
		shows := cmd.GroupID == groupInspect && cmd.Name() != "console" || strings.Contains(" list describe status history ", " "+cmd.Name()+" ")
		if shows && cmd.Flags().Lookup("output") == nil {
			t.Errorf("%s has no -o", cmd.CommandPath())
		}
	})
}

func TestNamesAreCompleted(t *testing.T) {
	for _, constructor := range commands {
		eachCommand(constructor(&App{}), func(cmd *cobra.Command) {
			if (strings.Contains(cmd.Use, "PLACEMENT") || strings.Contains(cmd.Use, "CLUSTER")) && cmd.ValidArgsFunction == nil {
				t.Errorf("%s does not complete names", cmd.Use)
			}
		})
	}
	if _, out, _ := execute(t, "pennant __complete rollout undo shop x"); out != ":4\n" {
		t.Errorf("a second placement is offered: %q", out)
	}
}

func TestAMistakenCommandLineFails(t *testing.T) {
	eachCommand(NewRoot(&App{}), func(cmd *cobra.Command) {
		want := 1
		if strings.Contains(cmd.Long, "2 for a failure") {
			want = 2
		}
		mistakes := []string{" --no-such-flag"}
		if !strings.Contains(cmd.Use, "...") {
			mistakes = append(mistakes, " far too many words")
		}
		for _, mistake := range mistakes {
			line := cmd.CommandPath() + mistake
			if code, out, errOut := execute(t, line); code != want || out != "" || !strings.HasPrefix(errOut, "error: ") {
				t.Errorf("%s: exit code %d, want %d; printed %q and %q", line, code, want, out, errOut)
			}
		}
	})
}

func TestErrorsSayWhatToDo(t *testing.T) {
	for line, want := range map[string]string{
		"pennant stauts":                    `did you mean "status"?`,
		"pennant rollout aprove shop":       `did you mean "approve"?`,
		"pennant help rollout aprove":       `did you mean "approve"?`,
		"pennant rollout undo":              "usage: pennant rollout undo PLACEMENT",
		"pennant apply":                     "usage: pennant apply -f",
		"pennant status -o table":           "use json, yaml or wide",
		"pennant status":                    "set KUBECONFIG",
		"pennant completion no-such-shell":  "unknown command",
		"pennant status --kubeconfig /none": "read the kubeconfig",
	} {
		if code, _, errOut := execute(t, line); code == 0 || !strings.Contains(errOut, want) {
			t.Errorf("%s: exit code %d, and no %q in %q", line, code, want, errOut)
		}
	}
}
