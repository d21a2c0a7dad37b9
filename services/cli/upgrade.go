package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/upgrade"
)

func init() { register(upgradeCommand) }

func upgradeCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "upgrade", GroupID: groupChange, Short: "Upgrade the clusters themselves, stage by stage",
		Example: "  pennant upgrade start main --version 1.34.3\n  pennant upgrade describe main-1.34.3-control-plane",
	}
	cmd.AddCommand(
		upgradeStart(app), upgradeList(app), upgradeDescribe(app),
		upgradeControl(app, events.PauseUpgrade, "paused", "Start no more clusters; running upgrades finish"),
		upgradeControl(app, events.ResumeUpgrade, "resumed", "Go on with a paused upgrade"),
		upgradeControl(app, events.CancelUpgrade, "cancelled", "End an upgrade; its version does not restart by itself"),
		upgradeControl(app, events.CompleteUpgrade, "stage completed", "Skip the rest of the current stage, and its soak"),
	)
	return cmd
}

func upgradeTypes(word string) ([]pennant.UpgradeType, error) {
	all := []pennant.UpgradeType{pennant.ControlPlane, pennant.Nodes, pennant.Agent}
	if word == "" {
		return all[:2], nil
	}
	if i := slices.IndexFunc(all, func(t pennant.UpgradeType) bool { return word == t.Word() || word == string(t) }); i >= 0 {
		return all[i : i+1], nil
	}
	return nil, fmt.Errorf("--type is %q: use control-plane, nodes or agent", word)
}

func upgradeStart(app *App) *cobra.Command {
	var version, word string
	cmd := &cobra.Command{
		Use: "start SEQUENCE --version VERSION", Args: cobra.ExactArgs(1), ValidArgsFunction: app.completeSequences,
		Short:   "Take a version through a sequence",
		Example: "  pennant upgrade start main --version 1.34.3\n  pennant upgrade start main --type agent --version v0.2.0",
	}
	cmd.Flags().StringVar(&version, "version", "", "the target, such as 1.34.3 or v1.34.3+k3s1")
	cmd.Flags().StringVar(&word, "type", "", "control-plane, nodes or agent (default: control-plane and nodes)")
	cobra.CheckErr(cmd.MarkFlagRequired("version"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		types, err := upgradeTypes(word)
		if err != nil {
			return err
		}
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		if _, err := upgrade.Start.Send(cmd.Context(), hub, upgrade.StartRequest{Sequence: args[0], Version: version, Types: types}); err != nil {
			return err
		}
		list, err := upgrade.List.Ask(cmd.Context(), hub, upgrade.ListRequest{Sequence: args[0]})
		if err != nil {
			return fmt.Errorf("the upgrade has started, but cannot be listed: %w", err)
		}
		list = slices.DeleteFunc(list, func(u upgrade.Info) bool { return u.Version != version })
		for _, u := range list[max(0, len(list)-len(types)):] {
			app.Printf("upgrade %s created\n", u.Name)
		}
		return nil
	}
	return cmd
}

func upgradeControl(app *App, control events.UpgradeControl, done, short string) *cobra.Command {
	req := events.UpgradeControlled{Control: control}
	cmd := &cobra.Command{
		Use: string(control) + " NAME...", Args: cobra.MinimumNArgs(1), ValidArgsFunction: app.completeUpgrades, Short: short,
		Example: fmt.Sprintf("  pennant upgrade %s main-1.34.3-control-plane", control),
	}
	if control == events.CompleteUpgrade {
		cmd.Flags().Int32Var(&req.Stage, "stage", 0, "the `NUMBER` of the current stage, so that a later one is not skipped by mistake")
		cobra.CheckErr(cmd.MarkFlagRequired("stage"))
		cmd.Example += " --stage 1"
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		for _, req.Rollout = range args {
			receipt, err := upgrade.Control.Send(cmd.Context(), hub, req)
			if err != nil {
				return err
			}
			if receipt.Seq == 0 {
				app.Printf("upgrade %s unchanged\n", req.Rollout)
			} else {
				app.Printf("upgrade %s %s\n", req.Rollout, done)
			}
		}
		return nil
	}
	return cmd
}

func upgradeList(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [SEQUENCE]", Args: cobra.MaximumNArgs(1), ValidArgsFunction: app.completeSequences,
		Short: "List upgrades, oldest first", Example: "  pennant upgrade list\n  pennant upgrade list main -o wide",
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		list, err := askHub(cmd.Context(), app, upgrade.List, upgrade.ListRequest{Sequence: strings.Join(args, "")})
		if err != nil {
			return err
		}
		return app.Print(*format, list, func() {
			rows := [][]string{{"NAME", "TYPE", "VERSION", "STATE", "STAGE", "AGE", "MESSAGE", "SEQUENCE"}}
			for _, u := range list {
				at := fmt.Sprintf("%d/%d", cmp.Or(int(u.Stage), len(u.Stages)), len(u.Stages))
				rows = append(rows, []string{u.Name, u.Type.Word(), u.Version, string(u.State), at, elapsed(u.CreateTime, time.Now()), u.Message, u.Sequence})
			}
			app.listTable(*format, rows, "No upgrades. Raise a ReleaseChannel's version, or use pennant upgrade start.")
		})
	}
	return cmd
}

func upgradeDescribe(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "describe NAME", Args: cobra.ExactArgs(1), ValidArgsFunction: app.completeUpgrades,
		Short: "Show an upgrade's stages and clusters, and what it waits for", Example: "  pennant upgrade describe main-1.34.3-control-plane",
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		list, err := askHub(cmd.Context(), app, upgrade.List, upgrade.ListRequest{Name: cmp.Or(args[0], " ")})
		if err != nil {
			return err
		}
		return app.Print(*format, list[0], func() { app.printUpgrade(&list[0]) })
	}
	return cmd
}

func stateBy(state pennant.UpgradeState, user string) string {
	if user == "" {
		return string(state)
	}
	return string(state) + " by " + user
}

func (a *App) printUpgrade(u *upgrade.Info) {
	when := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.UTC().Format(time.RFC3339)
	}
	a.Table([][]string{
		{"Name:", u.Name}, {"Sequence:", u.Sequence}, {"Type:", u.Type.Word()}, {"Version:", u.Version},
		{"State:", strings.TrimSuffix(stateBy(u.State, u.By())+": "+u.Message, ": ")}, {"Created:", when(u.CreateTime)}, {"Updated:", when(u.UpdateTime.Time)},
	})
	stages := [][]string{{"STAGE", "STATE", "START", "END", "SOAK", "CLUSTERS"}}
	for _, stage := range u.Stages {
		var counts []string
		for _, state := range upgrade.States {
			if n := stage.Clusters[state]; n > 0 {
				counts = append(counts, fmt.Sprintf("%d %s", n, strings.ToLower(string(state))))
			}
		}
		stages = append(stages, []string{
			fmt.Sprint(stage.Number), stateBy(u.StageState(&stage)), when(stage.StartTime.Time), when(stage.EndTime.Time),
			string(stage.SoakDuration), cmp.Or(strings.Join(counts, ", "), "none"),
		})
	}
	clusters := [][]string{{"CLUSTER", "STAGE", "STATE", "OPERATION", "UPDATED", "REASON"}}
	for _, c := range u.Clusters {
		operation := "-"
		if c.Operation != 0 {
			operation = fmt.Sprintf("event %d, attempt %d", c.Operation, c.Attempts)
		}
		clusters = append(clusters, []string{c.Name, fmt.Sprint(c.Stage), string(c.State), operation, when(c.UpdateTime.Time), c.Reason})
	}
	for _, table := range [][][]string{stages, clusters} {
		if len(table) > 1 {
			a.Printf("\n")
			a.Table(table)
		}
	}
}

func (a *App) completeUpgrades(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	list, _ := askHub(cmd.Context(), a, upgrade.List, upgrade.ListRequest{}) // A shell cannot show the error.
	for _, u := range list {
		names = append(names, u.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
