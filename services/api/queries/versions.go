package queries

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// FleetVersions lists the releases that run in a fleet.
type FleetVersions struct {
	// Level is the log's feature level, and RaisedBy the release that set it.
	Level     int          `json:"level"`
	RaisedBy  string       `json:"raisedBy,omitempty"`
	Processes []HubProcess `json:"processes"`
	// Agents is oldest first. It leaves out the clusters of OutOfWindow.
	Agents []AgentRelease `json:"agents"`
	// OutOfWindow holds the step to take for each cluster that gets no work.
	OutOfWindow map[string]string `json:"outOfWindow,omitempty"`
}

// HubProcess is a process that has announced itself and not retired.
type HubProcess struct {
	Name     string    `json:"name"`
	Release  string    `json:"release"`
	Services []string  `json:"services"`
	Level    int       `json:"level"`
	Since    time.Time `json:"since"`
}

// AgentRelease lists the clusters whose agents last reported one release.
type AgentRelease struct {
	Release  string   `json:"release"`
	Clusters []string `json:"clusters"`
}

// Versions is the query behind pennant version.
var Versions = query.NewQuery(query.Query[struct{}, FleetVersions]{
	Name:  "versions",
	Needs: func(struct{}) []query.Permission { return []query.Permission{query.OnCluster("list", "")} },
	Answer: func(s *state.State, _ struct{}, _ time.Time) (FleetVersions, error) {
		v := FleetVersions{Level: s.Features.Level(), RaisedBy: s.Features.RaisedBy, OutOfWindow: map[string]string{}}
		for _, name := range state.SortedKeys(s.Features.Processes) {
			p := s.Features.Processes[name]
			v.Processes = append(v.Processes, HubProcess{name, p.Release, p.Services, p.Level, p.Since})
		}
		agents := map[string][]string{}
		for _, name := range s.ClusterNames() {
			if c := s.Clusters[name]; c.Concerns[events.ConcernSkew] != "" {
				v.OutOfWindow[name] = c.Concerns[events.ConcernSkew]
			} else if c.Facts.Agent != "" {
				agents[c.Facts.Agent] = append(agents[c.Facts.Agent], name)
			}
		}
		for _, release := range state.SortedKeys(agents) {
			v.Agents = append(v.Agents, AgentRelease{release, agents[release]})
		}
		slices.SortStableFunc(v.Agents, func(a, b AgentRelease) int { return version.Compare(a.Release, b.Release) })
		return v, nil
	},
})

// AgentObstacles says why agents cannot run a release.
func (v *FleetVersions) AgentObstacles(release string) (obstacles []string) {
	for _, p := range v.Processes {
		if !version.Compatible(p.Release, release) {
			obstacles = append(obstacles, fmt.Sprintf("hub process %s runs %s, more than %d minor releases away", p.Name, p.Release, version.Window))
		}
	}
	return obstacles
}

// HubObstacles says why the hub cannot move to a release, process by process.
func (v *FleetVersions) HubObstacles(release string) []string {
	obstacles := v.AgentObstacles(release)
	for _, agents := range v.Agents {
		if !version.Compatible(agents.Release, release) {
			obstacles = append(obstacles, fmt.Sprintf("the agent of %s (%d in all) runs %s, more than %d minor releases away",
				agents.Clusters[0], len(agents.Clusters), agents.Release, version.Window))
		}
	}
	if v.RaisedBy != "" && version.Compare(release, v.RaisedBy) < 0 && !version.SameMinor(release, v.RaisedBy) {
		obstacles = append(obstacles, fmt.Sprintf("%s raised the log to feature level %d, so the hub cannot go back further", v.RaisedBy, v.Level))
	}
	return obstacles
}

// RaiseLevel lets the log hold what a feature level adds, once every process of
// the hub can read it. It cannot be undone.
var RaiseLevel = query.NewCommand(query.Command[events.LevelRaised]{
	Name:  "raise-level",
	Needs: func(events.LevelRaised) []query.Permission { return []query.Permission{query.OnLog("update", "")} },
	Decide: func(s *state.State, req events.LevelRaised, _ time.Time) ([]events.Data, error) {
		switch level := s.Features.Level(); {
		case req.Level < level:
			return nil, fmt.Errorf("the log is at feature level %d, and a level cannot be lowered", level)
		case req.Level == level:
			return nil, nil
		case len(s.Features.Processes) == 0:
			return nil, errors.New("no hub process has announced its release")
		}
		for _, name := range state.SortedKeys(s.Features.Processes) {
			if p := s.Features.Processes[name]; p.Level < req.Level {
				return nil, fmt.Errorf("hub process %s runs %s, which reads up to feature level %d; upgrade it or, if it is gone, run `pennant version forget %[1]s`",
					name, p.Release, p.Level)
			}
		}
		return []events.Data{&req}, nil
	},
})

// ForgetProcess takes a crashed process off the list. A live one announces
// itself again.
var ForgetProcess = query.NewCommand(query.Command[events.ProcessRetired]{
	Name:  "forget-process",
	Needs: func(events.ProcessRetired) []query.Permission { return []query.Permission{query.OnLog("update", "")} },
	Decide: func(s *state.State, req events.ProcessRetired, _ time.Time) ([]events.Data, error) {
		if _, known := s.Features.Processes[req.Process]; !known {
			return nil, query.NotFound("hub process", req.Process, state.SortedKeys(s.Features.Processes))
		}
		return []events.Data{&req}, nil
	},
})
