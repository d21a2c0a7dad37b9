package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/hub/rotation"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// The bounds past which something is worth a word.
const (
	expirySoon = 30 * 24 * time.Hour
	slowAnswer = 30 * time.Second
	farBehind  = 10_000 // events
	lowSpace   = 1 << 30
	namesShown = 5
)

// Level says how bad a finding is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failed"
)

// Finding is the result of one check. Unless it is OK, it says what to do.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
}

// Findings are in the order of their checks.
type Findings []Finding

// Add appends a finding.
func (f *Findings) Add(check string, level Level, format string, args ...any) {
	*f = append(*f, Finding{Check: check, Level: level, Message: fmt.Sprintf(format, args...)})
}

// AddExpiry judges a certificate.
func (f *Findings) AddExpiry(what string, expires, now time.Time, remedy string) {
	date := expires.UTC().Format(time.DateOnly)
	switch left := expires.Sub(now); {
	case left <= 0:
		f.Add("certificates", Failure, "%s expired on %s; %s", what, date, remedy)
	case left < expirySoon:
		f.Add("certificates", Warning, "%s expires on %s; %s", what, date, remedy)
	default:
		f.Add("certificates", OK, "%s is valid until %s", what, date)
	}
}

// Examine asks a hub for its findings.
var Examine = rpc.Endpoint[struct{}, Findings]{
	Path: "/pennant/health", Params: rpc.NoParams,
	Needs: func(struct{}) []query.Permission { return []query.Permission{query.OnCluster("list", "")} },
}

// Route serves [Examine].
func (m *Monitor) Route() rpc.Route {
	return Examine.Answer(func(ctx context.Context, _ struct{}) (Findings, error) {
		// Both may wait for NATS.
		keys := make(chan rotation.Status, 1)
		go func() { keys <- m.rotation.Status(ctx) }()
		v := m.survey(ctx)
		v.mismatches = mismatchesOf(m.runner)
		m.runner.Read(func(s *state.State) { v.tenantGaps = tenantGaps(s) })
		findings := v.findings()
		judgeKeys(&findings, <-keys, time.Now())
		return findings, nil
	})
}

func (v *survey) findings() (f Findings) {
	f.AddExpiry("the hub's CA", v.caExpires, v.now, "replace it with `pennant rotate start hub-ca`")
	v.judgeLog(&f)
	v.judgeDamage(&f)
	v.judgeDisks(&f)
	v.judgeServices(&f)
	v.judgeClusters(&f)
	judgeMismatches(&f, v.mismatches)
	judgeTenants(&f, v.tenantGaps)
	v.judgeVersions(&f)
	v.judgeSafeguards(&f)
	return f
}

func (v *survey) judgeLog(f *Findings) {
	switch {
	case v.logErr != nil:
		f.Add("log", Failure, "takes no writes: %v", v.logErr)
	case v.last > v.folded+farBehind:
		f.Add("log", Warning, "this process is %d events behind; give it more CPU", v.last-v.folded)
	case v.origin.Seq > 0:
		f.Add("log", OK, "%d events after the checkpoint at event %d, with which history starts", v.last-min(v.last, v.origin.Seq), v.origin.Seq)
	default:
		f.Add("log", OK, "%d events, of which %d are archived", v.last, max(v.first, 1)-1)
	}
}

func (v *survey) judgeDisks(f *Findings) {
	if v.storageErr != nil {
		f.Add("disk", Failure, "%v", v.storageErr)
	} else if len(v.storage) < v.servers {
		f.Add("log", Warning, "only %d of %d NATS servers store events; bring the others back", len(v.storage), v.servers)
	}
	for _, s := range v.storage {
		text := fmt.Sprintf("server %s stores %d MiB and has room for %d MiB%s", s.Server, s.Used>>20, s.Free>>20, v.forecasts[s.Server])
		if s.Free < lowSpace || s.Free < s.Used/5 || v.forecasts[s.Server].trustedFull() < fullSoon {
			remedy := "drop old history with `pennant compact`"
			if s.Used < v.forecasts[s.Server].lost/2 {
				remedy = "see what else writes to that disk, since the server's data is not what fills it"
			}
			f.Add("disk", Warning, "%s; add space, or %s", text, remedy)
		} else {
			f.Add("disk", OK, "%s", text)
		}
	}
}

func (v *survey) judgeServices(f *Findings) {
	before := len(*f)
	for i, service := range v.services {
		if !v.present[i] {
			f.Add("services", Failure, "no process answers for %s; start one, with it in --services", service)
		} else if owed := v.owed[service]; owed > slowAnswer {
			f.Add("services", Failure, "%s has owed an answer for %s; see the output of its processes", service, owed.Round(time.Second))
		}
	}
	for _, trouble := range v.setAside[:min(len(v.setAside), namesShown)] {
		f.Add("services", Failure, "%s: %s", trouble.Object, trouble)
	}
	if len(*f) == before {
		f.Add("services", OK, "all answer, and no placement is kept waiting")
	}
}

func (v *survey) judgeClusters(f *Findings) {
	total := 0
	for _, names := range v.clusters {
		total += len(names)
	}
	f.Add("members", OK, "%d of %d clusters are ready", len(v.clusters[ready]), total)
	for _, trouble := range []struct {
		state        string
		level        Level
		what, remedy string
	}{
		{held, Failure, "held", "see `pennant resume --help`"},
		{lost, Failure, "silent", "check that the agent runs and reaches the bus"},
		{skewed, Failure, "outside the version window", "see `pennant version`"},
		{contested, Failure, "claimed by two agents", "stop one, or join the cluster again"},
		{unhealthy, Warning, "API server not ready", "check the cluster"},
		{noNodes, Warning, "no capacity, since no node is ready and schedulable", "repair or uncordon the nodes"},
		{unjoined, Warning, "never joined", "install the agent with a file from `pennant join`"},
	} {
		if names := v.clusters[trouble.state]; len(names) > 0 {
			f.Add("members", trouble.level, "%s: %s; %s", trouble.what, some(names), trouble.remedy)
		}
	}
}

func (v *survey) judgeVersions(f *Findings) {
	before := len(*f)
	for _, name := range state.SortedKeys(v.processes) {
		if release := v.processes[name].Release; release != version.Release {
			f.Add("versions", Warning, "hub process %s runs %s and this one %s; finish the upgrade", name, release, version.Release)
		}
	}
	for _, release := range state.SortedKeys(v.agents) {
		if !version.SameMinor(version.Release, release) {
			f.Add("versions", Warning, "agent %s runs on %d of the clusters; %s", release, v.agents[release], version.Step(version.Release, release))
		}
	}
	if len(*f) == before {
		f.Add("versions", OK, "the hub runs %s, and every agent the same minor release", version.Release)
	}
}

func some(names []string) string { return prose.First(namesShown, names) }
