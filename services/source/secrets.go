package source

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	// minPart is the shortest text that is looked for inside another. A shorter one
	// is too often there by chance, so it counts only as a whole value.
	minPart = 6
	// maxFailure bounds the text of a failure.
	maxFailure = 2000
)

// secretTexts knows the texts that must stay out of the log.
type secretTexts struct {
	// values are from Secrets of values, longest first. They are sealed in manifests.
	values []string
	// hidden are kept out of errors. They include the values.
	hidden []string
}

// addValues notes each text in a document of values, in the forms that charts write it in.
func (s *secretTexts) addValues(document []byte) {
	for part := range bytes.SplitSeq(document, []byte("\n---")) {
		var values any
		_ = yaml.Unmarshal(part, &values) // rendering reports it, and then uses none of it
		replaceTexts(values, "", func(_, text string) string {
			s.hide(text)
			s.values = append(s.values, text, strings.TrimSpace(text), base64.StdEncoding.EncodeToString([]byte(text)), escape(text))
			// A chart may indent each line of a longer text.
			for line := range strings.Lines(text) {
				line = strings.TrimSpace(line)
				if len(line) >= minPart {
					s.values = append(s.values, line)
				}
			}
			return text
		})
	}
	s.values = longestFirst(s.values)
}

func longestFirst(texts []string) []string {
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}

// occurIn reports whether JSON may hold one of the values.
func (s *secretTexts) occurIn(doc []byte) bool {
	return slices.ContainsFunc(s.values, func(value string) bool {
		if len(value) < minPart {
			return bytes.Contains(doc, []byte(`"`+escape(value)+`"`))
		}
		return bytes.Contains(doc, []byte(escape(value)))
	})
}

// replace puts a token in the place of each value in a text.
func (s *secretTexts) replace(text string, token func(value string) string) string {
	var pairs []string
	for _, value := range s.values {
		if text == value {
			return token(value)
		}
		if len(value) >= minPart && strings.Contains(text, value) {
			pairs = append(pairs, value, token(value))
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// hide keeps a text out of errors, also where they quote it, encode it or break it into words.
func (s *secretTexts) hide(text string) {
	quoted := strconv.Quote(text)
	s.hidden = append(s.hidden, text, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text)))
	s.hidden = append(s.hidden, strings.Fields(text)...)
}

// hideSecret keeps the values of a Secret out of errors.
func (s *secretTexts) hideSecret(doc []byte) {
	var secret struct{ Data map[string][]byte }
	_ = json.Unmarshal(doc, &secret) // what does not decode is no value that a cluster would take
	for _, value := range secret.Data {
		s.hide(string(value))
	}
}

// redact returns an error's text as the log may hold it.
func (s *secretTexts) redact(err error) string {
	const mask, minHidden = "(redacted)", 4
	var pairs []string
	s.hidden = longestFirst(s.hidden)
	for _, text := range s.hidden {
		if len(text) >= minHidden {
			pairs = append(pairs, text, mask)
		} else {
			pairs = append(pairs, `"`+text+`"`, mask, "'"+text+"'", mask)
		}
	}
	text := strings.NewReplacer(pairs...).Replace(err.Error())
	return strings.ToValidUTF8(text[:min(len(text), maxFailure)], "")
}
