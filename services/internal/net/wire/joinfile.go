package wire

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pennant-fleet/pennant/events"
)

// JoinFile is what `pennant join` writes and an agent needs for its first start.
type JoinFile struct {
	Cluster string `json:"cluster"`
	// URLs are the bus's addresses, and CA, in PEM, signed its certificate.
	URLs []string `json:"urls"`
	CA   string   `json:"ca"`
	// Token lets one key join, until Expires.
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// Encode returns the file's content.
func (f *JoinFile) Encode() []byte {
	data, _ := json.MarshalIndent(f, "", "  ") // Strings and a time that was parsed or is near.
	return append(data, '\n')
}

// ParseJoinFile reads and checks a join file. No error quotes the token.
func ParseJoinFile(data []byte) (*JoinFile, error) {
	file := new(JoinFile)
	// Windows PowerShell redirects output as UTF-16.
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err == nil {
		err = json.Unmarshal(text, file)
	}
	if err != nil {
		return nil, fmt.Errorf("not a join file from `pennant join`: %w", err)
	}
	if len(validation.IsDNS1123Subdomain(file.Cluster)) > 0 {
		return nil, fmt.Errorf("the join file's cluster %q is not a valid name", file.Cluster)
	}
	if file.Token == "" || events.SubjectToken(file.Token) != file.Token {
		return nil, errors.New("the join file's token is missing or damaged")
	}
	if err := CheckURLs(file.URLs); err != nil {
		return nil, fmt.Errorf("the join file's urls: %w", err)
	}
	if _, err := events.TrustBus([]byte(file.CA), nil); err != nil {
		return nil, fmt.Errorf("the join file's ca: %w", err)
	}
	return file, nil
}

// CheckURLs checks a list of the bus's addresses. A nats:// address is dialled
// with TLS too.
func CheckURLs(urls []string) error {
	if len(urls) == 0 {
		return errors.New("the bus has no address")
	}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.User != nil || strings.Contains(text, ",") ||
			u.Scheme != "tls" && u.Scheme != "nats" && u.Scheme != "wss" {
			return fmt.Errorf("the bus address %q is not tls://HOST:PORT or wss://HOST:PORT", text)
		}
		if (u.Scheme == "wss") != strings.HasPrefix(urls[0], "wss") {
			return errors.New("the bus addresses must be all tls:// or all wss://")
		}
	}
	return nil
}

// TokenSum is what the log keeps of a join token.
func TokenSum(token string) events.Digest { return events.Sum([]byte(token)) }

// Pass is what an agent shows when it connects, beside the proof that it holds
// its key: a certificate, or else a cluster's name and a join token.
type Pass struct {
	Certificate    []byte
	Cluster, Token string
}

// Encode returns the pass as a NATS token.
func (p Pass) Encode() string {
	if p.Certificate != nil {
		return "certificate " + base64.RawURLEncoding.EncodeToString(p.Certificate)
	}
	return "join " + p.Cluster + " " + p.Token
}

// ParsePass reverses [Pass.Encode].
func ParsePass(text string) (Pass, error) {
	switch words := strings.Fields(text); {
	case len(words) == 2 && words[0] == "certificate":
		der, err := base64.RawURLEncoding.DecodeString(words[1])
		return Pass{Certificate: der}, err
	case len(words) == 3 && words[0] == "join":
		return Pass{Cluster: words[1], Token: words[2]}, nil
	}
	return Pass{}, errors.New("the agent showed neither a certificate nor a join token")
}
