package events

import (
	"fmt"
	"net/url"
	"strings"
)

// PublishSubjects matches every user's [PublishSubject].
const PublishSubjects = "pennant.publish.*"

// MemberSubjects matches every cluster's [MemberSubject].
const MemberSubjects = "pennant.member.*"

// PublishSubject is where a user publishes changes. Nobody else can.
func PublishSubject(user string) string { return "pennant.publish." + SubjectToken(user) }

// InboxPrefix starts the subjects on which a user can get answers.
func InboxPrefix(user string) string { return "pennant.inbox." + SubjectToken(user) }

// MemberSubject carries a cluster's member stream.
func MemberSubject(cluster string) string { return "pennant.member." + SubjectToken(cluster) }

// SubjectToken turns a name into one token of a subject. It percent-encodes
// all but letters, digits, '-' and '_', so no name can act as a wildcard.
func SubjectToken(name string) string {
	var token strings.Builder
	for _, c := range []byte(name) {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_' {
			token.WriteByte(c)
		} else {
			fmt.Fprintf(&token, "%%%02X", c)
		}
	}
	return token.String()
}

// TokenName reverses [SubjectToken].
func TokenName(token string) (string, error) { return url.PathUnescape(token) }
