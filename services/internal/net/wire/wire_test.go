package wire

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func sampleJoinFile(t testing.TB) *JoinFile {
	keys, err := pki.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &JoinFile{
		Cluster: "east", URLs: []string{"tls://localhost:4222"}, CA: string(keys.CAPEM()),
		Token: "SECRETTOKEN", Expires: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

func TestJoinFileErrors(t *testing.T) {
	good := sampleJoinFile(t)
	windows := append([]byte("\ufeff"), bytes.ReplaceAll(good.Encode(), []byte("\n"), []byte("\r\n"))...)
	utf16 := []byte{0xff, 0xfe}
	for _, c := range good.Encode() {
		utf16 = append(utf16, c, 0)
	}
	for _, saved := range [][]byte{windows, utf16} {
		if parsed, err := ParseJoinFile(saved); err != nil || !reflect.DeepEqual(parsed, good) {
			t.Errorf("got %+v, %v", parsed, err)
		}
	}
	for want, damage := range map[string]func(*JoinFile){
		"not a valid name":  func(f *JoinFile) { f.Cluster = "a.>" },
		"token is missing":  func(f *JoinFile) { f.Token += " x" },
		"has no address":    func(f *JoinFile) { f.URLs = nil },
		"is not tls://":     func(f *JoinFile) { f.URLs = []string{"ws://localhost:80"} },
		"all tls://":        func(f *JoinFile) { f.URLs = append(f.URLs, "wss://localhost") },
		"not a certificate": func(f *JoinFile) { f.CA = "" },
	} {
		file := *good
		damage(&file)
		if _, err := ParseJoinFile(file.Encode()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), good.Token) {
			t.Errorf("want an error with %q and without the token, got %v", want, err)
		}
	}
}

func FuzzJoinFile(f *testing.F) {
	good := sampleJoinFile(f).Encode()
	for _, seed := range [][]byte{good, good[:len(good)/2], nil, []byte("null"), []byte("apiVersion: v1\nkind: Config")} {
		f.Add(seed)
	}
	f.Add(bytes.Replace(good, []byte("00:00Z"), []byte("00:00+24:00"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := ParseJoinFile(data)
		if err != nil {
			return
		}
		pass := Pass{Cluster: file.Cluster, Token: file.Token}
		if shown, err := ParsePass(pass.Encode()); err != nil || !reflect.DeepEqual(shown, pass) {
			t.Errorf("the hub would read %+v as %+v, %v", pass, shown, err)
		}
		if got := strings.Split(strings.Join(file.URLs, ","), ","); !slices.Equal(got, file.URLs) {
			t.Errorf("the agent would dial %q for %q", got, file.URLs)
		}
	})
}

func TestAnyNameStaysOneTokenOfASubject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := Request{NewAgent(rapid.StringN(1, -1, -1).Draw(t, "cluster"), []byte("key")), KindReport, "session", "1"}
		subject := request.Subject()
		if parsed, ok := ParseRequest(subject); !ok || parsed != request || strings.ContainsAny(subject, "*> \t\r\n") {
			t.Fatalf("%q was read as %+v", subject, parsed)
		}
	})
}

func FuzzRequestSubject(f *testing.F) {
	for _, seed := range []string{"east.k.hello.s.1", "%65ast.k.hello.s.1", "east.k.hello.s.>", "east.k.hello.s", "east.k.hello.s.1.2"} {
		f.Add("pennant.agent." + seed)
	}
	f.Fuzz(func(t *testing.T, subject string) {
		request, ok := ParseRequest(subject)
		if ok && (request.Subject() != subject || strings.ContainsAny(request.Answer(), "*> \t\r\n")) {
			t.Errorf("%q would be answered on %q", subject, request.Answer())
		}
	})
}

func TestAnAnswerIsWholeOrNothing(t *testing.T) {
	text := strings.Repeat("0123456789", chunkSize/4)
	msgs, err := EncodeAnswer("subject", text, nil)
	if err != nil || len(msgs) != 3 {
		t.Fatalf("got %d parts, %v", len(msgs), err)
	}
	other, _ := EncodeAnswer("subject", "x"+text, nil)
	damaged := *msgs[1]
	damaged.Data = bytes.Repeat([]byte("9"), len(damaged.Data))
	pool := append(slices.Concat(msgs, other[1:]), &damaged)
	rapid.Check(t, func(t *rapid.T) {
		var assembler Assembler
		for _, i := range append(rapid.SliceOfN(rapid.IntRange(0, len(pool)-1), 0, 6).Draw(t, "noise"), 0, 1, 2) {
			if data, whole := assembler.Add(pool[i]); whole {
				if events.Sum(data) != events.Sum(slices.Concat(msgs[0].Data, msgs[1].Data, msgs[2].Data)) {
					t.Fatal("a wrong answer was taken for whole")
				}
				return
			}
		}
		t.Fatal("the answer never came together")
	})
}

func TestNegotiate(t *testing.T) {
	for _, c := range []struct {
		agent     string
		protocols []int
		want      int
		step      string
	}{
		{"v0.5.3", []int{2, 3}, 3, ""},
		{"v0.3.0", []int{1, 2}, 2, ""},
		{"v0.7.0", []int{4, 3}, 3, ""},
		{"v0.2.9", []int{2}, 0, "upgrade the agent"},
		{"v0.8.0", []int{3}, 0, "upgrade the hub"},
		{"v0.4.0", []int{1}, 0, "share no protocol"},
		{"devel", []int{3}, 0, "install agent"},
	} {
		got, err := Negotiate("v0.5.0", []int{2, 3}, &Hello{Release: c.agent, Protocols: c.protocols})
		if got != c.want || (err == nil) != (c.step == "") || err != nil && !strings.Contains(err.Error(), c.step) {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}
