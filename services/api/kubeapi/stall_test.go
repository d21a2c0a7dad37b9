package kubeapi

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestAWatcherThatStopsReadingIsDropped(t *testing.T) {
	usual := stallTimeout
	stallTimeout = 2 * time.Second
	t.Cleanup(func() { stallTimeout = usual })
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ended := make(chan string, 3)
	member, err := StartMember(t.Context(), MemberOptions{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			if name := r.URL.Query().Get("client"); name != "" {
				ended <- name
			}
		})
	}})
	ok(err)
	t.Cleanup(func() { ok(member.Stop()) })
	watch := func(name, protocol, namespace string) io.ReadCloser {
		config := rest.CopyConfig(member.Config)
		config.NextProtos = []string{protocol}
		body, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Get().
			Namespace(namespace).Resource("configmaps").Param("watch", "true").Param("client", name).Stream(t.Context())
		ok(err)
		t.Cleanup(func() { _ = body.Close() })
		return body
	}
	create := func(namespace, name string, size int) {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"k": strings.Repeat("x", size)}}
		_, err := kubernetes.NewForConfigOrDie(member.Config).CoreV1().ConfigMaps(namespace).Create(t.Context(), object, metav1.CreateOptions{})
		ok(err)
	}
	idle := watch("idle", "h2", metav1.NamespaceSystem)
	watch("stalled", "h2", metav1.NamespaceDefault)
	watch("stalled", "http/1.1", metav1.NamespaceDefault)
	// This is more than the buffers on the way can hold.
	for i := range 14 {
		create(metav1.NamespaceDefault, fmt.Sprint("large-", i), 1_000_000)
	}
	for range 2 {
		select {
		case name := <-ended:
			if name != "stalled" {
				t.Fatalf("the %s watch was ended", name)
			}
		case <-time.After(2 * time.Minute):
			t.Fatal("a stalled watch was not dropped")
		}
	}
	create(metav1.NamespaceSystem, "small", 1)
	_, err = idle.Read(make([]byte, 1))
	ok(err)
}
