package doctor

import (
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// A safeguard is a safe default that an upgraded hub may not have at once.
type safeguard struct {
	// what says what holds without it. It completes a sentence such as "until level 2, ...".
	what string
	// level is the feature level that the log needs for it, or 0.
	level int
	// agent is the oldest release of an agent that has it, or "".
	agent string
}

var safeguards = []safeguard{
	{agent: "v0.2.0", what: "a release with hooks is refused, sync waves are ignored, and a discarded field or a warning is not reported"},
	{level: 2, what: "Leases and Events stay in the log for ever, objects are stored whole and uncompressed, and history cannot be compacted"},
	{level: 2, what: "a first placement overwrites existing objects that differ on all its clusters at once"},
	{level: 2, what: "an applyStrategy that writes more cannot be rolled out, and a freeze refuses a placement's deletion instead of making it wait"},
	{level: 2, what: "on a hub of several processes, a release can still go out just after a pause, an undo or a freeze"},
	{agent: "v0.2.0", what: "a placement reads available while its edit of a shared object waits, and the edit is applied if the hub cannot be asked"},
	{agent: "v0.2.0", what: "volume claims and objects marked to stay are deleted with their placement, and a revision that fails still prunes"},
	{agent: "v0.2.0", what: "a crashing pod gives no reason and is no failure, an edited custom object's old Ready counts, and nodes that are down count as capacity"},
	{level: 2, what: "a revision that fails soon after its rollout stays listed as good, and is rolled back only if it came by a rolling update"},
	{level: 2, what: "kept objects can be deleted only on their member, and adopted ones cannot be made Pennant's own"},
	{level: 2, what: "the reason why a decision was set aside is only in the hub's output"},
	{level: 2, what: "each object that kubectl or Helm writes makes a revision of its own"},
	{level: 2, what: "an --id that is used again with other content is taken for a repeat"},
	{agent: "v0.2.0", what: "a plan gets no dry run"},
	{agent: "v0.2.0", what: "a repair that leaves an added field is reported as done, and a drift names only its last writer"},
	{level: 2, what: "a repair that leaves an added field stays listed as ordered"},
	{agent: "v0.2.0", what: "the hub's objects show only whether their whole placement is available, and a claim never reads Bound"},
	{level: 2, what: "each change of a mirrored status is an event in the log"},
	{level: 2, what: "who read a member's objects and logs is only in the hub's output"},
	{level: 2, what: "whoever may place in one namespace can pick any cluster, and acts there with the agent's rights"},
	{agent: "v0.2.0", what: "a placement that is a tenant's or holds what one wrote is refused from level 2, and the cluster keeps what it has"},
	{level: 2, what: "certificates are not on record, no user can be revoked, and no key can be rotated"},
	{agent: "v0.2.0", what: "a new CA of the hub is not learnt, so the cluster must join again after a rotation"},
	{level: 2, what: "windows follow the time zone files of each hub process's machine, which can disagree"},
}

// judgeSafeguards names the safe defaults that wait for the feature level or for agents.
func (v *survey) judgeSafeguards(f *Findings) {
	if v.level < version.Level {
		f.Add("safeguards", Warning, "the log is at feature level %d; once the hub need not go back, run `pennant version raise-level %d`", v.level, version.Level)
	}
	for _, s := range safeguards {
		if s.level > v.level {
			f.Add("safeguards", Warning, "until level %d, %s", s.level, s.what)
		}
		older := 0
		for release, clusters := range v.agents {
			if s.agent != "" && version.Compare(release, s.agent) < 0 && !version.SameMinor(release, s.agent) {
				older += clusters
			}
		}
		if older > 0 {
			f.Add("safeguards", Warning, "on %s with an agent before %s, %s", prose.Count(older, "cluster"), s.agent, s.what)
		}
	}
}
