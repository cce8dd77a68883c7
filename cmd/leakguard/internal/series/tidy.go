package series

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// Tidy gives text one spelling: UTF-8, with plain digits and spaces, and
// without colour codes or padding.
func Tidy(s string) string {
	plain := true
	for i := 0; i < len(s) && plain; i++ {
		plain = s[i] >= ' ' && s[i] < utf8.RuneSelf
	}
	if plain {
		return strings.TrimSpace(s)
	}
	if !utf8.ValidString(s) {
		s, _ = charmap.Windows1252.NewDecoder().String(s) // every byte decodes
	}
	var b strings.Builder
	for more := true; more; {
		var before string
		before, s, more = strings.Cut(s, "\x1b[")
		b.WriteString(before)
		if rest, colour := strings.CutPrefix(strings.TrimLeft(s, "0123456789;"), "m"); colour {
			s = rest
		} else if more {
			b.WriteString("\x1b[")
		}
	}
	return strings.TrimFunc(norm.NFKC.String(b.String()), func(r rune) bool {
		return unicode.IsSpace(r) || r == 0 || r == '\ufeff'
	})
}
