package series

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// noise matches what says nothing: a terminal's codes, byte order marks inside joined files, and replacement characters.
var noise = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]|[\ufeff\ufffd]")

// Tidy gives text one spelling, with plain digits and spaces and no padding.
func Tidy(s string) string {
	s = strings.TrimRight(s, "\x00") // fixed-width exports pad with NULs
	for i := range len(s) {
		if s[i] == '\x1b' || s[i] > unicode.MaxASCII {
			return strings.TrimSpace(norm.NFKC.String(noise.ReplaceAllString(s, "")))
		}
	}
	return strings.TrimSpace(s)
}

// fold makes equal the names that a person would call the same.
func fold(s string) string { return strings.TrimSuffix(strings.ToLower(Tidy(s)), ".") }

func isBreak(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// squash keeps only a name's letters and digits, in lower case.
func squash(s string) string { return strings.Join(strings.FieldsFunc(fold(s), isBreak), "") }

// among reports whether word is in a list of words separated by spaces.
func among(word, list string) bool { return strings.Contains(" "+list+" ", " "+word+" ") }

// is reports whether a whole name is in a list.
func is(name, list string) bool { return among(squash(name), list) }

// words splits a name at punctuation and inside camelCase, in lower case.
func words(name string) (all []string) {
	for _, field := range strings.FieldsFunc(name, isBreak) {
		start, afterLower := 0, false
		for i, r := range field {
			// The B of MiB and kB begins no word.
			if afterLower && unicode.IsUpper(r) && field[i:] != "B" {
				all, start = append(all, strings.ToLower(field[start:i])), i
			}
			afterLower = unicode.IsLower(r)
		}
		all = append(all, strings.ToLower(field[start:]))
	}
	return all
}

// anyAmong reports whether any of some words, or two in a row joined, is in a list.
func anyAmong(words []string, list string) bool {
	for i, w := range words {
		if among(w, list) || (i > 0 && among(words[i-1]+w, list)) {
			return true
		}
	}
	return false
}

// endsIn reports whether the last of some words is in a list.
func endsIn(words []string, list string) bool {
	return len(words) > 0 && among(words[len(words)-1], list)
}

func isDigit(c byte) bool { return c-'0' < 10 }
