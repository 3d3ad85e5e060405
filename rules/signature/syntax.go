package signature

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// cutOption returns the first of a rule's options. As in Suricata, only a backslash keeps a
// semicolon from ending it.
func cutOption(text string) (name, value, rest string) {
	end := 0
	for {
		next := strings.IndexByte(text[end:], ';')
		if next < 0 {
			end = len(text)
			break
		}
		if end += next; end == 0 || text[end-1] != '\\' {
			rest = text[end+1:]
			break
		}
		end++
	}
	name, value, _ = strings.Cut(text[:end], ":")
	return strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value), rest
}

// withoutComment cuts off a comment that follows a rule's closing bracket.
func withoutComment(rule string) string {
	if !strings.Contains(rule, "#") {
		return rule
	}
	for rest := rule; rest != ""; {
		_, _, rest = cutOption(rest)
		if after, closes := strings.CutPrefix(strings.TrimSpace(rest), ")"); closes && strings.HasPrefix(strings.TrimSpace(after), "#") {
			return rule[:len(rule)-len(after)]
		}
	}
	return rule
}

// cutWord returns text's first word and the rest. Space within square brackets does not end a word.
func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	depth := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '[':
			depth++
		case c == ']':
			depth--
		case depth <= 0 && isSpace(c):
			return text[:i], strings.TrimSpace(text[i:])
		}
	}
	return text, ""
}

// arguments splits a value at its commas.
func arguments(value string) []string {
	list := strings.Split(value, ",")
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

func cutNegation(value string) (rest string, negated bool) {
	rest, negated = strings.CutPrefix(value, "!")
	return strings.TrimSpace(rest), negated
}

func unquoted(value string) string {
	if inner, err := quoted(value); err == nil {
		return inner
	}
	return value
}

func quoted(value string) (string, error) {
	if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
		return "", errors.New(`needs a value in straight double quotes, in which a semicolon is written \;`)
	}
	return value[1 : len(value)-1], nil
}

// number reads a decimal number, or a hexadecimal one after 0x.
func number(text string, lowest, highest int64) (int64, error) {
	text = strings.TrimSpace(text)
	digits, base := text, 10
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		digits, base = text[2:], 16
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil || n < lowest || n > highest {
		return 0, fmt.Errorf("%.40q is not a number from %d to %d", text, lowest, highest)
	}
	return n, nil
}

// comparison holds for the numbers from low to high or, if negated, for all others.
type comparison struct {
	low, high int64
	negated   bool
}

func (c comparison) holds(n int64) bool { return (c.low <= n && n <= c.high) != c.negated }

const maxNumber = 1 << 62

// parseComparison reads 5, !5, <5, >=5, or 3<>7 and 3-7, which leave their ends out.
func parseComparison(text string, read func(string) (int64, error)) (comparison, error) {
	low, high, isRange := strings.Cut(text, "<>")
	if !isRange {
		low, high, isRange = strings.Cut(text, "-")
	}
	if isRange {
		if a, err := read(low); err == nil {
			b, err := read(high)
			if err == nil && b <= a+1 {
				err = errors.New("the range holds no number")
			}
			return comparison{low: a + 1, high: b - 1}, err
		}
	}
	operand := strings.TrimLeft(text, "<>=! ")
	n, err := read(operand)
	if err != nil {
		return comparison{}, err
	}
	return compareWith(strings.TrimSpace(text[:len(text)-len(operand)]), n)
}

func compareWith(operator string, n int64) (comparison, error) {
	switch operator {
	case "", "=", "==":
		return comparison{low: n, high: n}, nil
	case "!", "!=":
		return comparison{n, n, true}, nil
	case "<":
		return comparison{low: -maxNumber, high: n - 1}, nil
	case "<=":
		return comparison{low: -maxNumber, high: n}, nil
	case ">":
		return comparison{low: n + 1, high: maxNumber}, nil
	case ">=":
		return comparison{low: n, high: maxNumber}, nil
	}
	return comparison{}, unknown(operator)
}

func count(text string) (int64, error) { return number(text, 0, maxNumber-1) }

func unknown(word string) error { return fmt.Errorf("%.40q is not supported here", word) }

// contentBytes reads the text of a content, with its escapes and its runs of |hexadecimal|.
func contentBytes(text string) (string, error) {
	if !strings.ContainsAny(text, `|\"`) {
		return text, nil
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '|':
			run, _, closed := strings.Cut(text[i+1:], "|")
			if !closed {
				return "", errors.New("a | is not closed")
			}
			for digits := strings.TrimLeft(run, " "); digits != ""; digits = strings.TrimLeft(digits[2:], " ") {
				if len(digits) > 2 && digits[1] == ' ' {
					digits = strings.ReplaceAll(digits, " ", "")
				}
				value, err := strconv.ParseUint(digits[:min(len(digits), 2)], 16, 8)
				if err != nil || len(digits) < 2 {
					return "", fmt.Errorf("%.40q is not pairs of hexadecimal digits", run)
				}
				out = append(out, byte(value))
			}
			i += len(run) + 1
		case '\\':
			if i++; i == len(text) || strings.IndexByte(`";:\|`, text[i]) < 0 {
				return "", errors.New(`a backslash may stand only before ", ;, :, | or another backslash`)
			}
			out = append(out, text[i])
		case '"':
			return "", errors.New(`a quote within the text must be written \" or |22|, or a semicolon is missing`)
		default:
			out = append(out, c)
		}
	}
	return string(out), nil
}
