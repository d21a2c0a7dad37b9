package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/upgrade"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

func sequenceList(app *App) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Args: cobra.NoArgs, Short: "List the sequences", Example: "  pennant sequence list"}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		list, err := askHub(cmd.Context(), app, upgrade.Sequences, upgrade.SequencesRequest{})
		if err != nil {
			return err
		}
		return app.Print(*format, list, func() {
			rows := [][]string{{"NAME", "STAGES", "CLUSTERS", "CHANNEL", "VERSION", "ACTIVE", "DISPLAY NAME", "MESSAGE"}}
			for _, seq := range list {
				status := seq.Status
				rows = append(rows, []string{
					seq.Name, strconv.Itoa(len(seq.Stages)), fmt.Sprint(status.Clusters), cmp.Or(status.Channel, "-"), cmp.Or(status.Version, "-"),
					strconv.Itoa(len(status.ActiveRollouts)), seq.DisplayName, status.Conditions[0].Message,
				})
			}
			app.listTable(*format, rows, "No sequences. Make one with pennant sequence create.")
		})
	}
	return cmd
}

func sequenceDescribe(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "describe NAME", Args: cobra.ExactArgs(1), ValidArgsFunction: app.completeSequences,
		Short: "Show a sequence's stages, channel and active upgrades", Example: "  pennant sequence describe main",
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		list, err := askHub(cmd.Context(), app, upgrade.Sequences, upgrade.SequencesRequest{Name: cmp.Or(args[0], " ")})
		if err != nil {
			return err
		}
		seq := list[0]
		return app.Print(*format, seq, func() {
			app.Table([][]string{
				{"Name:", seq.Name}, {"Display name:", cmp.Or(seq.DisplayName, "-")},
				{"Version:", strings.TrimPrefix(seq.Status.Version+", "+seq.Status.Conditions[0].Message, ", ")},
				{"Active:", cmp.Or(strings.Join(seq.Status.ActiveRollouts, ", "), "-")},
			})
			rows := [][]string{{"STAGE", "FLEETS", "SELECTOR", "SOAK", "CLUSTERS"}}
			for i, stage := range seq.Stages {
				rows = append(rows, []string{
					strconv.Itoa(i + 1), strings.Join(stage.Fleets, ","), cmp.Or(stage.LabelSelector, "(the rest)"),
					string(sequence.SpanOf(sequence.Length(stage.SoakDuration, 0))), strconv.Itoa(seq.StageSizes[i]),
				})
			}
			app.Printf("\n")
			app.Table(rows)
		})
	}
	return cmd
}

func (a *App) completeSequences(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	list, _ := askHub(cmd.Context(), a, upgrade.Sequences, upgrade.SequencesRequest{}) // A shell cannot show the error.
	for _, seq := range list {
		names = append(names, seq.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
