package users

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/api/users/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// OnUser is the permission for a verb on a user, or on all.
func OnUser(verb, name string) []query.Permission {
	return []query.Permission{{Verb: verb, Group: pennant.Group, Resource: "users", Name: name}}
}

// Revoked answers [Revoke].
type Revoked struct {
	// Certificates counts the user's that were on record.
	Certificates int `json:"certificates"`
	// Issued lists the others who hold a certificate that the user asked for.
	Issued []string `json:"issued,omitempty"`
}

// Revoke ends a user's access.
var Revoke = rpc.Endpoint[events.UserRevoked, Revoked]{
	Path: "/pennant/users/revoke", MaxBytes: 32 << 10,
	Needs: func(req events.UserRevoked) []query.Permission { return OnUser("revoke", req.User) },
}

// RevokeRoute serves [Revoke].
func (g *Gate) RevokeRoute(authz authorizer.Authorizer) rpc.Route {
	return Revoke.Answer(func(ctx context.Context, req events.UserRevoked) (Revoked, error) { return g.revoke(ctx, authz, req) })
}

func (g *Gate) revoke(ctx context.Context, authz authorizer.Authorizer, req events.UserRevoked) (revoked Revoked, _ error) {
	if req.User == "" {
		return revoked, errors.New("name the user to revoke")
	}
	// With this rule, an administrator who revokes is the proof that one remains.
	if pki.LoginFrom(ctx).User == req.User {
		return revoked, fmt.Errorf("you are %s, and nobody can revoke themselves: make another administrator with `pennant user NAME --group %s`, and do it as that user",
			req.User, user.SystemPrivilegedGroup)
	}
	byAdministrator := rpc.Authorize(ctx, authz, query.Permission{Verb: "*", Group: "*", Resource: "*"}) == nil
	err := g.submit(ctx, func(s *state.State) (events.Data, error) {
		all, now := facts.Of(s).Users, time.Now()
		revoked = Revoked{Certificates: len(all[req.User].Valid(now))}
		remains := byAdministrator
		for _, name := range state.SortedKeys(all) {
			if name == req.User {
				continue
			}
			valid := all[name].Valid(now)
			remains = remains || slices.ContainsFunc(valid, func(c facts.Certificate) bool { return slices.Contains(c.Groups, user.SystemPrivilegedGroup) })
			if slices.ContainsFunc(valid, func(c facts.Certificate) bool { return c.By == req.User }) {
				revoked.Issued = append(revoked.Issued, name)
			}
		}
		if !remains {
			return nil, fmt.Errorf("%s may be the last administrator: no other user is known to hold a certificate in %s", req.User, user.SystemPrivilegedGroup)
		}
		return &req, nil
	})
	if err == nil {
		// If this fails, Run tries again.
		_ = g.bus.Disconnect(ctx, g.bus.FormerUser(g.Check))
	}
	return revoked, err
}

// Readmit lets a revoked user log in with OpenID Connect again.
var Readmit = query.NewCommand(query.Command[events.UserReadmitted]{
	Name:  "readmit",
	Needs: func(req events.UserReadmitted) []query.Permission { return OnUser("readmit", req.User) },
	Decide: func(s *state.State, req events.UserReadmitted, _ time.Time) ([]events.Data, error) {
		switch who := facts.Of(s).Users[req.User]; {
		case who.Revoked == nil:
			return nil, fmt.Errorf("%q is not revoked", req.User)
		case !strings.HasPrefix(req.User, access.OIDCPrefix):
			return nil, fmt.Errorf("revoked certificates stay void; give %s a new one with `pennant user`", req.User)
		case who.Readmitted:
			return nil, nil
		}
		return []events.Data{&req}, nil
	},
})

// Holder is a user who holds a valid certificate, or is shut out.
type Holder struct {
	User         string              `json:"user"`
	Certificates []facts.Certificate `json:"certificates,omitempty"`
	Revoked      *facts.Revocation   `json:"revoked,omitempty"`
}

// Holders answers [List].
type Holders struct {
	// Recorded is false while the feature level keeps certificates off the record.
	Recorded bool     `json:"recorded"`
	Users    []Holder `json:"users"`
}

// List asks who holds a certificate, and who is revoked.
var List = query.NewQuery(query.Query[struct{}, Holders]{
	Name:  "users",
	Needs: func(struct{}) []query.Permission { return OnUser("list", "") },
	Answer: func(s *state.State, _ struct{}, now time.Time) (Holders, error) {
		holders, all := Holders{Recorded: s.Features.Level() >= recordLevel, Users: []Holder{}}, facts.Of(s).Users
		for _, name := range state.SortedKeys(all) {
			holder := Holder{User: name, Certificates: all[name].Valid(now)}
			if len(holder.Certificates) == 0 && !all[name].Readmitted {
				holder.Revoked = all[name].Revoked
			}
			if len(holder.Certificates) > 0 || holder.Revoked != nil {
				holders.Users = append(holders.Users, holder)
			}
		}
		return holders, nil
	},
})
