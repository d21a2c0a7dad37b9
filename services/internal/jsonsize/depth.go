// Package jsonsize measures JSON without decoding it.
package jsonsize

// MaxObjectDepth bounds the nesting of a stored or placed object. It keeps the
// object, wrapped in its event, far from the depth at which JSON decoders give
// up. The log could not be read past such an event.
const MaxObjectDepth = 500

// Depth returns how deeply the objects and lists of a valid document nest.
func Depth(doc []byte) (deepest int) {
	depth, inString := 0, false
	for i := 0; i < len(doc); i++ {
		switch c := doc[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}
