package pods

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

const (
	// maxLine is the length at which a line is broken.
	maxLine = 64 << 10
	// CutOff starts the line with which the hub ends a log that it cannot send whole.
	CutOff = "pennant: the log was cut off: "
	// Torn ends the line before that, if it is not whole.
	Torn = " [pennant: the rest of this line is missing]"
)

// Source names one container's log.
type Source struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
}

// Line is one line of a log.
type Line struct {
	Source
	// Time is when the node took the line. It is zero for a remark by the kubelet.
	Time time.Time `json:"time,omitzero"`
	Text string    `json:"text"`
}

// logOptions choose the part of a log to read.
type logOptions struct {
	// Tail is the number of lines to start with, counted from the end. A negative one means all.
	Tail int
	// Previous reads the container's run before the present one.
	Previous bool
	// Follow goes on until the container exits.
	Follow bool
	// After, if set, leaves out the lines up to that time.
	After time.Time
}

// readLog calls each for every line of one container's log.
func readLog(ctx context.Context, hub *rpc.Client, source Source, o logOptions, each func(Line)) error {
	if err := checkCluster(source.Cluster); err != nil {
		return err
	}
	request := hub.REST.Get().AbsPath(MembersPath, source.Cluster, "api/v1").
		Namespace(source.Namespace).Resource("pods").Name(source.Pod).SubResource("log").
		Param("container", source.Container).Param("timestamps", "true").
		Param("previous", strconv.FormatBool(o.Previous)).Param("follow", strconv.FormatBool(o.Follow))
	if o.Tail >= 0 {
		request.Param("tailLines", strconv.Itoa(o.Tail))
	}
	if !o.After.IsZero() {
		// The member takes whole seconds, so some lines come again.
		request.Param("sinceTime", o.After.UTC().Format(time.RFC3339))
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }() // It was only read.
	return readLines(body, func(at time.Time, text string) {
		if o.After.IsZero() || at.After(o.After) {
			each(Line{Source: source, Time: at, Text: text})
		}
	})
}

// readLines splits a log whose lines start with their time.
func readLines(log io.Reader, each func(at time.Time, text string)) error {
	reader := bufio.NewReaderSize(log, maxLine)
	var at time.Time
	for continued := false; ; {
		piece, err := reader.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !full && !errors.Is(err, io.EOF) {
			// The rest of this line is lost, so none of it is passed on.
			return fmt.Errorf("the connection to the hub broke, or the output went unread for too long: %w", err)
		}
		text := strings.TrimSuffix(strings.TrimSuffix(string(piece), "\n"), "\r")
		// A container cannot write this line, since its own start with a time.
		if why, cut := strings.CutPrefix(text, CutOff); cut && !continued {
			return errors.New(why)
		}
		// A log that is read again goes on after the last line that was passed on, so that must be whole.
		if strings.HasSuffix(text, Torn) {
			if next, _ := reader.Peek(len(CutOff)); string(next) == CutOff {
				continued = false
				continue
			}
		}
		if !continued {
			at, text = cutTime(text)
		}
		if text != "" || !at.IsZero() && !continued {
			each(at, text)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		continued = full
	}
}

func cutTime(line string) (time.Time, string) {
	stamp, text, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return time.Time{}, line
	}
	return at, text
}
