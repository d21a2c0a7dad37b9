package spine

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

func TestEveryAcknowledgedWriteSurvivesAKill(t *testing.T) {
	hub := rig.Must(rig.ForTest(t).Hub(t.Context()))(t)
	random := rand.New(rand.NewPCG(1, 2))
	var acknowledged sync.Map
	for round := range 5 {
		var writing sync.WaitGroup
		secrets, started := hub.Client.CoreV1().Secrets("default"), make(chan struct{})
		start := sync.OnceFunc(func() { close(started) })
		for writer := range 8 {
			writing.Go(func() {
				defer start()
				for i := 0; ; i++ {
					name := fmt.Sprintf("s-%d-%d-%d", round, writer, i)
					secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"v": name}}
					if _, err := secrets.Create(t.Context(), secret, metav1.CreateOptions{}); err != nil {
						return
					}
					acknowledged.Store(name, true)
					start()
				}
			})
		}
		<-started
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		hub.Process.Kill()
		writing.Wait()
		rig.Check(t, hub.Restart(t.Context()))
	}
	stored := map[string]string{}
	for _, secret := range rig.Must(hub.Client.CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{}))(t).Items {
		stored[secret.Name] = string(secret.Data["v"])
	}
	count := 0
	for name := range acknowledged.Range {
		if count++; stored[name.(string)] != name {
			t.Errorf("%s was acknowledged, and now holds %q", name, stored[name.(string)])
		}
	}
	if count < 5 {
		t.Errorf("only %d writes were acknowledged", count)
	}
}

func TestAHubThatCannotStartSaysWhyInOneLine(t *testing.T) {
	hub := rig.Must(rig.ForTest(t).Hub(t.Context()))(t)
	free := rig.Must(porttest.Reserve(2))(t)
	file := filepath.Join(t.TempDir(), "file")
	rig.Check(t, os.WriteFile(file, nil, 0o600))
	for want, flags := range map[string][]string{
		"another hub is running":          {"--data", hub.Data, "--listen", free[0], "--bus-listen", free[1]},
		hub.Address:                       {"--data", t.TempDir(), "--listen", hub.Address, "--bus-listen", free[1]},
		hub.BusAddress:                    {"--data", t.TempDir(), "--listen", free[0], "--bus-listen", hub.BusAddress},
		"cannot write to the data folder": {"--data", filepath.Join(file, "data"), "--listen", free[0], "--bus-listen", free[1]},
		`there is no service "schedular"`: {"--data", t.TempDir(), "--services", "schedular"},
	} {
		out, err := exec.CommandContext(t.Context(), rig.Must(rig.Binary("pennant"))(t), append([]string{"hub"}, flags...)...).CombinedOutput()
		if text := string(out); err == nil || strings.Count(text, "\n") != 1 || !strings.Contains(text, want) {
			t.Errorf("want a failure and one line with %q; got %v and:\n%s", want, err, text)
		}
	}
}
