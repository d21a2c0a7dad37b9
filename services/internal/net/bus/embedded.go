package bus

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// embedded is a NATS server in this process.
type embedded struct {
	*server.Server
	logger *serverLogger
}

// listen opens the port for clients.
func (e *embedded) listen() error {
	done := make(chan struct{})
	go e.AcceptLoop(done)
	<-done
	select {
	case err := <-e.logger.fatal:
		return fmt.Errorf("start the bus: %w", err)
	default:
		return nil
	}
}

func startServer(ctx context.Context, o Options, credentials *pki.Ring) (*embedded, error) {
	// A server that cannot write while it recovers a stream goes on without the stream.
	if free, err := FreeSpace(filepath.Dir(o.StoreDir)); err == nil && free < floor {
		return nil, fmt.Errorf("%w: %d MiB are free and a start needs %d", ErrFull, free>>20, floor>>20)
	}
	opts, err := serverOptions(o, credentials)
	if err != nil {
		return nil, err
	}
	srv, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("configure the bus: %w", err)
	}
	logger := &serverLogger{log: o.Logger, fatal: make(chan error, 1)}
	srv.SetLogger(logger, false, false)
	srv.Start()
	for err == nil {
		select {
		case err = <-logger.fatal:
		case <-ctx.Done():
			err = ctx.Err()
		default:
			if srv.ReadyForConnections(10 * time.Millisecond) {
				return &embedded{srv, logger}, nil
			}
		}
	}
	srv.Shutdown()
	return nil, fmt.Errorf("start the bus: %w", err)
}

func serverOptions(o Options, credentials *pki.Ring) (*server.Options, error) {
	config, err := Node{Name: "pennant", StoreDir: o.StoreDir}.config(credentials, false)
	if err != nil {
		return nil, err
	}
	opts := &server.Options{NoSigs: true, DontListen: true}
	if err := opts.ProcessConfigString(config); err != nil {
		return nil, fmt.Errorf("configure the bus: %w", err)
	}
	// By default the server fixes its limit from the space that is free at its
	// start, and never sees more. Bus.Reserve goes by the space that is free now.
	opts.JetStreamMaxStore = 1 << 60
	if opts.Host, opts.Port, err = freeAddress(o.Listen); err != nil {
		return nil, err
	}
	if o.WebSocketListen != "" {
		if opts.Websocket.Host, opts.Websocket.Port, err = freeAddress(o.WebSocketListen); err != nil {
			return nil, err
		}
	}
	if opts.TLSConfig, err = o.Keys.ServerTLS(append(advertisedHosts(o), opts.Host, opts.Websocket.Host)...); err != nil {
		return nil, err
	}
	// The server pings a new client after two seconds, and one that is still
	// waiting to be admitted gives up at that. It is needed only to end the wait
	// of a client that came before the hub listened, as one over WebSocket can.
	opts.DisableShortFirstPing = o.WebSocketListen == ""
	opts.TLSTimeout = AdmitTimeout.Seconds()
	opts.Websocket.TLSConfig = opts.TLSConfig.Clone()
	opts.Websocket.HandshakeTimeout = AdmitTimeout
	return opts, nil
}

// freeAddress checks that address can be listened on. The server would find
// out too, but only after it has opened and recovered the whole store.
func freeAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil {
		return "", 0, fmt.Errorf("the bus address %q is not HOST:PORT", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", 0, fmt.Errorf("start the bus: %w", err)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	return host, port, listener.Close()
}

// serverLogger passes the server's log to slog.
type serverLogger struct {
	log   *slog.Logger
	fatal chan error
	// writeFailed is set once a stream has stopped taking writes for good. The
	// server tells of that nowhere but in its log.
	writeFailed atomic.Bool
}

func (l *serverLogger) Tracef(string, ...any)           {}
func (l *serverLogger) Debugf(string, ...any)           {}
func (l *serverLogger) Noticef(format string, v ...any) { l.print(slog.LevelDebug, format, v) }
func (l *serverLogger) Warnf(format string, v ...any)   { l.print(slog.LevelWarn, format, v) }
func (l *serverLogger) Errorf(format string, v ...any)  { l.print(slog.LevelError, format, v) }

func (l *serverLogger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.print(slog.LevelError, format, v)
	}
}

func (l *serverLogger) print(level slog.Level, format string, v []any) {
	text := fmt.Sprintf(format, v...)
	if level == slog.LevelError && writeFailure.MatchString(text) {
		l.writeFailed.Store(true)
	}
	if routine.MatchString(text) {
		level = slog.LevelDebug
	}
	l.log.Log(context.Background(), level, "nats-server", "says", text)
}

var writeFailure = regexp.MustCompile(`(?i)^(JetStream|Filestore) .*critical write error`)

// routine matches what is about one client, which anyone can cause, and the
// server's advice against our payload limit.
var routine = regexp.MustCompile(`^Maximum payloads over|(cid|wid):\d+|^Auth callout service returned|TLS handshake error`)
