package variables

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	c := Cluster{Name: "east", Labels: map[string]string{"n": "3", "on": "true", "zip": "007"}, Annotations: map[string]string{"arn": `a:"b"/${MEMBER-CLUSTER-NAME}`, "f": "-0.5"}}
	for text, want := range map[string]string{
		`["${MEMBER-CLUSTER-LABEL-KEY-n:number}","${MEMBER-CLUSTER-LABEL-KEY-on:boolean}","${MEMBER-CLUSTER-ANNOTATION-KEY-f:number}"]`: `[3,true,-0.5]`,
		`{"${MEMBER-CLUSTER-NAME}":"<${MEMBER-CLUSTER-ANNOTATION-KEY-arn}>"}`:                                                           `{"east":"<a:\"b\"/${MEMBER-CLUSTER-NAME}>"}`,

		`"${MEMBER-CLUSTER-ANNOTATION-KEY-n}"`:         `the cluster has no annotation "n"`,
		`"${MEMBER-CLUSTER-LABEL-KEY-zip:number}"`:     `the cluster's label "zip" is not a number`,
		`"${MEMBER-CLUSTER-LABEL-KEY-n:boolean}"`:      `the cluster's label "n" is neither true nor false`,
		`"a\"${MEMBER-CLUSTER-LABEL-KEY-n:number}"`:    `a variable that ends in :number} must be a whole value, with no text around it`,
		`{"${MEMBER-CLUSTER-LABEL-KEY-n:number}":"a"}`: `a variable that ends in :number} must be a whole value, with no text around it`,
	} {
		got, err := Parse([]byte(text), Level).Expand(c)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	const literal = `"${MEMBER-CLUSTER-ANNOTATION-KEY-arn}"`
	if got, err := Parse([]byte(literal), 1).Expand(c); err != nil || string(got) != literal || !NeedsLevel([]byte(literal)) {
		t.Errorf("at level 1, got %s and %v", got, err)
	}
}

func TestCheck(t *testing.T) {
	for text, want := range map[string]string{
		`"${MEMBER-CLUSTER-NAEM}"`: "is not a variable", `"${MEMBER-CLUSTER-LABEL-KEY-a:int}"`: "only :number or :boolean",
		`{"a":"${MEMBER-CLUSTER-ANNOTATION-KEY-a"}`: "no closing brace", `"${HOME} ${MEMBER-CLUSTER-NAME}"`: "",
	} {
		if err := Check([]byte(text)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnnotationsStayText(t *testing.T) {
	template := Parse([]byte(`["${MEMBER-CLUSTER-ANNOTATION-KEY-a}","${MEMBER-CLUSTER-ANNOTATION-KEY-b}"]`), Level)
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`a,?"\${}`+"\n")), 0, 3, -1)
	rapid.Check(t, func(t *rapid.T) {
		var inputs, outputs [2][]byte
		for i := range 2 {
			c := Cluster{Annotations: map[string]string{"a": text.Draw(t, "a"), "b": text.Draw(t, "b")}}
			inputs[i] = template.AppendInputs(nil, c)
			outputs[i], _ = template.Expand(c)
			var got []string
			if err := json.Unmarshal(outputs[i], &got); err != nil || len(got) != 2 || got[0] != c.Annotations["a"] || got[1] != c.Annotations["b"] {
				t.Fatalf("got %s", outputs[i])
			}
		}
		if bytes.Equal(inputs[0], inputs[1]) != bytes.Equal(outputs[0], outputs[1]) {
			t.Fatalf("the inputs %q give %q", inputs, outputs)
		}
	})
}
