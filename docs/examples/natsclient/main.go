// Command natsclient publishes to a hub with nats.go and the CloudEvents SDK
// alone, as a client in another language would. It reads the hub's credential
// on standard input, and prints the answer.
//
//	kubectl get --raw /pennant/bus | go run ./docs/examples/natsclient -id order-1
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
)

const request = `{"objects": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "from-nats"}}]}`

type credential struct {
	URLs                                   []string
	CA, Token, PublishSubject, InboxPrefix string
}

func main() {
	id := flag.String("id", "", "the event's id")
	binary := flag.Bool("binary", false, "use binary mode, not structured")
	flag.Parse()
	if err := run(*id, *binary); err != nil {
		log.Fatal(err)
	}
}

func run(id string, binary bool) error {
	var c credential
	if err := json.NewDecoder(os.Stdin).Decode(&c); err != nil {
		return fmt.Errorf("read the credential: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA))
	conn, err := nats.Connect(strings.Join(c.URLs, ","), nats.Token(c.Token), nats.CustomInboxPrefix(c.InboxPrefix),
		nats.Secure(&tls.Config{RootCAs: roots}), nats.Timeout(time.Minute))
	if err != nil {
		return err
	}
	defer conn.Close()

	e := event.New()
	e.SetID(id)
	e.SetSource("natsclient")
	e.SetType("dev.pennant.apply.v1")
	if err := errors.Join(e.SetData(event.ApplicationJSON, json.RawMessage(request)), e.Validate()); err != nil {
		return err
	}
	message, err := encode(e, binary)
	if err != nil {
		return err
	}
	message.Subject = c.PublishSubject
	message.Header.Set("Pennant-Credential", c.Token)
	reply, err := conn.RequestMsg(message, time.Minute)
	if err != nil {
		return err
	}
	// The answer comes in the mode of the request.
	if !binary {
		var answer event.Event
		err = errors.Join(json.Unmarshal(reply.Data, &answer), answer.Validate())
		reply.Data = answer.Data()
	}
	fmt.Printf("%s\n", reply.Data)
	return err
}

func encode(e event.Event, binary bool) (*nats.Msg, error) {
	if binary {
		return &nats.Msg{Data: e.Data(), Header: nats.Header{
			"ce-specversion": {e.SpecVersion()}, "ce-id": {e.ID()}, "ce-source": {e.Source()}, "ce-type": {e.Type()},
		}}, nil
	}
	data, err := json.Marshal(e)
	return &nats.Msg{Data: data, Header: nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}}, err
}
