package upgrade

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
)

var (
	errBusy    = errors.New("an earlier upgrade command is still running")
	errUnknown = errors.New("the agent restarted while the upgrade command ran, and does not know how that ended")
)

// command runs the operator's program as PROGRAM TYPE VERSION.
//
// The program outlives the agent, and the API server may be down while it runs.
// So what keeps it single is a local file: the program inherits a lock on it.
type command struct {
	program string
	// stem begins the path of each of the driver's files.
	stem string
	// inUse keeps this process's own attempts apart.
	inUse sync.Mutex
}

// record is the latest attempt, as stored for the next agent process.
type record struct {
	Attempt string `json:"attempt"`
	PID     int    `json:"pid,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
	Error   string `json:"error,omitempty"`
}

func newCommand(program, dir, server string) (Driver, error) {
	if errNoCommands != nil {
		return nil, errNoCommands
	}
	program, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("%w; it must be one program, with any arguments in a script", err)
	}
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w; name a folder for its lock with --upgrade-dir", err)
		}
		dir = filepath.Join(cache, "pennant")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; name a folder for its lock with --upgrade-dir", err)
	}
	// Agents of several clusters may share the folder.
	sum := sha256.Sum256([]byte(server))
	return &command{program: program, stem: filepath.Join(dir, fmt.Sprintf("upgrade-%x", sum[:6]))}, nil
}

// Upgrade implements Driver.
func (c *command) Upgrade(ctx context.Context, order events.UpgradeOrder, target kubeversion.Version) error {
	if !c.inUse.TryLock() {
		return errBusy
	}
	defer c.inUse.Unlock()
	lock, last, err := c.acquire(ctx, attemptID(order))
	if err != nil {
		return err
	}
	defer func() {
		// Daemons that the program started may hold the lock still, so the file goes.
		_ = os.Remove(lock.Name())
		_ = lock.Close()
	}()
	switch repeated := last.Attempt == attemptID(order); {
	case repeated && !last.Ended:
		return errUnknown
	case repeated && last.Error != "":
		return errors.New(last.Error)
	case repeated:
		return nil
	case late(order):
		return errLate
	}
	return c.run(lock, record{Attempt: attemptID(order)}, order.Type.Word(), target.String())
}

// acquire takes the lock. It waits for a program that an earlier agent started for the same attempt.
func (c *command) acquire(ctx context.Context, attempt string) (*os.File, record, error) {
	for {
		lock, err := tryLock(c.stem + ".lock")
		if err != nil {
			return nil, record{}, err
		}
		last, err := c.load()
		switch {
		case err != nil && lock != nil:
			return nil, last, errors.Join(err, lock.Close())
		case err != nil || lock != nil:
			return lock, last, err
		case last.PID != 0 && !alive(last.PID):
			// Only what the program left behind holds the lock. The record comes
			// first, so that the lock's next holder is not judged by this PID.
			last.PID = 0
			if err := errors.Join(c.save(last), os.Remove(c.stem+".lock")); err != nil {
				return nil, last, err
			}
		case last.Attempt != attempt:
			return nil, last, errBusy
		case !kube.Sleep(ctx, 250*time.Millisecond):
			return nil, last, ctx.Err()
		}
	}
}

func (c *command) run(lock *os.File, attempt record, args ...string) error {
	// A file, unlike a pipe, stays writable if the agent ends.
	output, err := os.OpenFile(c.stem+".log", os.O_CREATE|os.O_TRUNC|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }() // Only the program wrote to it.
	if err := c.save(attempt); err != nil {
		return err
	}
	cmd := exec.Command(c.program, args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.SysProcAttr = output, output, []*os.File{lock}, detached()
	if err = cmd.Start(); err == nil {
		attempt.PID = cmd.Process.Pid
		_ = c.save(attempt) // Without the PID, the lock alone says that it runs.
		err = cmd.Wait()
	}
	attempt.PID, attempt.Ended = 0, true
	if err != nil {
		err = fmt.Errorf("%s: %w%s", filepath.Base(c.program), err, lastLine(output))
		attempt.Error = err.Error()
	}
	return errors.Join(err, c.save(attempt))
}

func lastLine(output *os.File) string {
	size, _ := output.Seek(0, io.SeekEnd) // On failure there is nothing to add.
	tail := make([]byte, min(size, 300))
	n, _ := output.ReadAt(tail, size-int64(len(tail)))
	text := strings.TrimSpace(string(tail[:n]))
	if text == "" {
		return ""
	}
	return ": " + text[strings.LastIndexByte(text, '\n')+1:]
}

func (c *command) load() (last record, err error) {
	data, err := os.ReadFile(c.stem + ".json")
	if errors.Is(err, fs.ErrNotExist) {
		return last, nil
	}
	if err == nil && json.Unmarshal(data, &last) != nil {
		return record{}, nil // Only a crash of the machine tears it, and that ends the program too.
	}
	return last, err
}

func (c *command) save(attempt record) error {
	data, err := json.Marshal(attempt)
	if err == nil {
		err = os.WriteFile(c.stem+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(c.stem+".new", c.stem+".json")
}
