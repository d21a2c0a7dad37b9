package bus

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

const (
	// credentialLifetime bounds how long a user can go on reading a member
	// stream after losing the right to.
	credentialLifetime = 10 * time.Minute
	// maxToken keeps a token within the first line that a NATS client sends.
	maxToken = 60 << 10
)

// ticket is what a user's token says. The hub signs it.
type ticket struct {
	User     user.DefaultInfo `json:"user"`
	Login    pki.Login        `json:"login,omitzero"`
	Clusters []string         `json:"clusters,omitempty"`
	Expires  int64            `json:"expires"`
	// signedWith is the id of the bus key.
	signedWith string
}

// Credentials returns the handler for [events.CredentialPath], to be mounted
// behind authentication. Every user may publish, since each change is
// authorized when it arrives. Reading a member stream needs the verb get on
// the subresource memberclusters/stream.
func (b *Bus) Credentials(authz authorizer.Authorizer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		credential, err := b.credential(r, authz)
		if err != nil {
			status := rpc.Status(err, apierrors.NewBadRequest(err.Error()))
			w.WriteHeader(int(status.Code))
			_ = json.NewEncoder(w).Encode(status)
			return
		}
		_ = json.NewEncoder(w).Encode(credential)
	})
}

func (b *Bus) credential(r *http.Request, authz authorizer.Authorizer) (*events.Credential, error) {
	who, ok := request.UserFrom(r.Context())
	if !ok || who.GetName() == "" || who.GetName() == user.Anonymous {
		return nil, apierrors.NewUnauthorized("the bus is for authenticated users")
	}
	clusters := r.URL.Query()["cluster"]
	for _, cluster := range clusters {
		if cluster == "" {
			return nil, apierrors.NewBadRequest("a cluster's name is empty")
		}
		need := query.OnCluster("get", cluster)
		need.Subresource = "stream"
		if err := rpc.Authorize(r.Context(), authz, need); err != nil {
			return nil, err
		}
	}
	token, err := b.sign(ticket{
		User:     user.DefaultInfo{Name: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups()},
		Login:    pki.LoginFrom(r.Context()),
		Clusters: clusters,
		Expires:  time.Now().Add(credentialLifetime).Unix(),
	})
	if err != nil {
		return nil, err
	}
	return &events.Credential{
		URLs: b.URLs(r.Host), CA: string(b.options.Keys.CAPEM()),
		Token: token, ValidSeconds: int(credentialLifetime.Seconds()),
		User: who.GetName(), PublishSubject: events.PublishSubject(who.GetName()), InboxPrefix: events.InboxPrefix(who.GetName()),
	}, nil
}

func (b *Bus) admitUser(token string, gate UserGate) (Grant, error) {
	t, err := b.verify(token)
	if err != nil {
		return Grant{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := gate(ctx, t.Login); err != nil {
		return Grant{}, err
	}
	grant := Grant{
		Name:      strings.Join([]string{"user", events.SubjectToken(t.Login.User), string(t.Login.Certificate), t.Login.CA, t.signedWith}, "/"),
		Publish:   []string{events.PublishSubject(t.User.Name)},
		Subscribe: []string{events.InboxPrefix(t.User.Name) + ".>"},
		Expires:   time.Unix(t.Expires, 0),
	}
	for _, cluster := range t.Clusters {
		grant.Subscribe = append(grant.Subscribe, events.MemberSubject(cluster))
	}
	return grant, nil
}

// FormerUser picks, for [Bus.Disconnect], the connections of users whose login
// no longer counts, or whose token is from a retired key.
func (b *Bus) FormerUser(check func(pki.Login) error) func(grantName string) bool {
	return func(grantName string) bool {
		parts := strings.Split(grantName, "/")
		if len(parts) != 5 || parts[0] != "user" {
			return false
		}
		name, _ := events.TokenName(parts[1]) // admitUser has encoded it.
		login := pki.Login{User: name, Certificate: events.Digest(parts[2]), CA: parts[3]}
		return !b.options.Keys.Ring().Accepts(pki.Bus, parts[4]) || check(login) != nil
	}
}

// Sender returns the user who sent a request, and how they logged in.
// NATS vouches for the name in the subject,
// and the request's credential, which must be that user's, for the groups.
func (b *Bus) Sender(request *nats.Msg) (user.Info, pki.Login, error) {
	t, err := b.verify(request.Header.Get(events.CredentialHeader))
	if err != nil {
		return nil, pki.Login{}, fmt.Errorf("header %s: %w", events.CredentialHeader, err)
	}
	if name, err := subjectUser(request.Subject); err != nil || name != t.User.Name {
		return nil, pki.Login{}, fmt.Errorf("header %s: the credential is another user's", events.CredentialHeader)
	}
	return &t.User, t.Login, nil
}

// Reply answers a user's request. NATS does not check reply subjects, so Reply
// refuses any outside the sender's inbox: the hub would be writing there for them.
func (b *Bus) Reply(request, answer *nats.Msg) error {
	name, err := subjectUser(request.Subject)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(request.Reply, events.InboxPrefix(name)+".") || !server.IsValidPublishSubject(request.Reply) || len(request.Reply) > maxReply {
		return fmt.Errorf("the reply subject is not under %s", events.InboxPrefix(name))
	}
	answer.Subject, answer.Reply = request.Reply, ""
	return b.Fleet.PublishMsg(answer)
}

// maxReply keeps an answer's protocol line well under the server's limit,
// past which it would close the hub's own connection.
const maxReply = 4 << 10

// subjectUser reads the name in a subject of the form pennant.KIND.USER[...].
func subjectUser(subject string) (string, error) {
	tokens := strings.SplitN(subject, ".", 4)
	if len(tokens) < 3 {
		return "", fmt.Errorf("subject %q names no user", subject)
	}
	return events.TokenName(tokens[2])
}

func (b *Bus) sign(t ticket) (string, error) {
	data, err := json.Marshal(t)
	if err != nil {
		return "", err
	}
	body := base64.RawURLEncoding.EncodeToString(data)
	if len(body) > maxToken {
		return "", fmt.Errorf("the user's groups and the clusters asked for take more than %d bytes", maxToken)
	}
	return body + "." + signature(b.options.Keys.Ring().InUse(pki.Bus), body), nil
}

func (b *Bus) verify(token string) (t ticket, err error) {
	body, given, _ := strings.Cut(token, ".")
	for _, key := range b.options.Keys.Ring().Accepted(pki.Bus) {
		if hmac.Equal([]byte(given), []byte(signature(key, body))) {
			t.signedWith = key.ID
		}
	}
	if t.signedWith == "" {
		return t, fmt.Errorf("no credential from this hub; get one at %s", events.CredentialPath)
	}
	data, err := base64.RawURLEncoding.DecodeString(body)
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	// A token from v0.1.0 does not say how its user logged in.
	t.Login.User = cmp.Or(t.Login.User, t.User.Name)
	if err == nil && time.Now().Unix() >= t.Expires {
		err = errors.New("the credential has expired")
	}
	return t, err
}

func signature(key *pki.Key, body string) string {
	mac := hmac.New(sha256.New, key.Secret("bus credentials"))
	mac.Write([]byte(body))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
