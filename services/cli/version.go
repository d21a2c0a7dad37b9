package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

func init() { register(versionCommand) }

type versionReport struct {
	Client string                 `json:"client"`
	Fleet  *queries.FleetVersions `json:"fleet,omitempty"`
}

func versionCommand(app *App) *cobra.Command {
	var clientOnly bool
	cmd := &cobra.Command{
		Use: "version", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Show the releases of this command, the hub and the agents",
		Example: `  pennant version
  pennant version check v0.3.0`,
	}
	format := AddFormat(cmd)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "ask no hub")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		report := versionReport{Client: version.Release}
		if _, missing := app.Loader().ClientConfig(); !clientOnly && !clientcmd.IsEmptyConfig(missing) {
			report.Fleet, err = app.fleetVersions(cmd.Context())
		}
		return errors.Join(app.Print(*format, report, func() { app.printVersions(report) }), err)
	}
	cmd.AddCommand(versionCheckCommand(app), raiseLevelCommand(app), forgetProcessCommand(app))
	return cmd
}

func (a *App) fleetVersions(ctx context.Context) (*queries.FleetVersions, error) {
	hub, err := a.Hub()
	if err != nil {
		return nil, err
	}
	fleet, err := queries.Versions.Ask(ctx, hub, struct{}{})
	if err != nil {
		return nil, err
	}
	return &fleet, nil
}

func (a *App) printVersions(report versionReport) {
	a.Printf("pennant %s\n", report.Client)
	fleet := report.Fleet
	if fleet == nil {
		return
	}
	a.Printf("the log is at feature level %d\n\n", fleet.Level)
	rows := [][]string{{"HUB PROCESS", "RELEASE", "READS LEVEL", "SERVICES"}}
	for _, p := range fleet.Processes {
		rows = append(rows, []string{p.Name, p.Release, strconv.Itoa(p.Level), strings.Join(p.Services, ",")})
	}
	a.Table(rows)
	if len(fleet.Agents) > 0 {
		rows = [][]string{{"AGENT RELEASE", "COUNT", "CLUSTERS"}}
		for _, agents := range fleet.Agents {
			rows = append(rows, []string{agents.Release, strconv.Itoa(len(agents.Clusters)), firstNames(agents.Clusters)})
		}
		a.Printf("\n")
		a.Table(rows)
	}
	if len(fleet.OutOfWindow) > 0 {
		rows = [][]string{{"OUT OF WINDOW", "MESSAGE"}}
		for _, name := range state.SortedKeys(fleet.OutOfWindow) {
			rows = append(rows, []string{name, fleet.OutOfWindow[name]})
		}
		a.Printf("\n")
		a.Table(rows)
	}
}

// installation lists what keeps a release off the hub and off the agents.
type installation struct {
	Release        string   `json:"release"`
	HubObstacles   []string `json:"hubObstacles"`
	AgentObstacles []string `json:"agentObstacles"`
}

func versionCheckCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "check RELEASE", Args: cobra.ExactArgs(1),
		Short:   "Say whether a release can be installed on the hub and on agents",
		Long:    "Say whether a release can be installed on the hub and on agents.\n\nIt exits with 1 unless the hub, which should go first, can take it.",
		Example: `  pennant version check v0.3.0`,
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := version.Parse(args[0]); err != nil {
			return err
		}
		fleet, err := app.fleetVersions(cmd.Context())
		if err != nil {
			return err
		}
		result := installation{args[0], fleet.HubObstacles(args[0]), fleet.AgentObstacles(args[0])}
		err = app.Print(*format, result, func() {
			app.printObstacles(result.Release, "the hub", result.HubObstacles)
			app.printObstacles(result.Release, "agents", result.AgentObstacles)
		})
		if err == nil && len(result.HubObstacles) > 0 {
			return &ExitError{Code: 1}
		}
		return err
	}
	return cmd
}

func (a *App) printObstacles(release, where string, obstacles []string) {
	if len(obstacles) == 0 {
		a.Printf("%s can be installed on %s\n", release, where)
		return
	}
	a.Printf("%s cannot be installed on %s:\n", release, where)
	for _, obstacle := range obstacles {
		a.Printf("  %s\n", Plain(obstacle, ""))
	}
}

func raiseLevelCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "raise-level LEVEL", Args: cobra.ExactArgs(1),
		Short:   "Let the log hold a newer release's events, which rules out a downgrade",
		Example: `  pennant version raise-level 2`,
		RunE: func(cmd *cobra.Command, args []string) error {
			level, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("the level %q is not a whole number", args[0])
			}
			hub, err := app.Hub()
			if err == nil {
				_, err = queries.RaiseLevel.Send(cmd.Context(), hub, events.LevelRaised{Level: level})
			}
			if err == nil {
				app.Printf("the log is at feature level %d\n", level)
			}
			return err
		},
	}
}

func forgetProcessCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "forget PROCESS", Args: cobra.ExactArgs(1),
		Short:   "Take a hub process that has crashed off the list",
		Example: `  pennant version forget pennant-api-7d9c5`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := app.Hub()
			if err == nil {
				_, err = queries.ForgetProcess.Send(cmd.Context(), hub, events.ProcessRetired{Process: args[0]})
			}
			if err == nil {
				app.Printf("%s forgotten\n", args[0])
			}
			return err
		},
	}
}
