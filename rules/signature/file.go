package signature

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"

	"weir/reassembly/subject"
)

func init() {
	keywords["filename"] = contentIn(FileName, true, false)
	keywords["fileext"] = func(p *parser, value string) error {
		err := contentIn(FileName, true, false)(p, strings.Replace(value, `"`, `".`, 1))
		if err == nil {
			p.content.atEnd = true
		}
		return err
	}
	keywords["filesize"] = func(p *parser, value string) error {
		size, err := parseComparison(value, byteCount)
		return cmp.Or(err, p.testFile(func(f *subject.File) bool {
			return size.holds(f.Size) && (f.Incomplete == "" || !size.negated && size.high == maxNumber)
		}))
	}
	keywords["filestore"] = func(p *parser, value string) (err error) {
		n := atFileEnd
		for _, arg := range arguments(value) {
			switch arg {
			case "request", "to_server":
				n.directions = toServer
			case "response", "to_client":
				n.directions = toClient
			case "", "both", "file":
			default:
				err = unknown(arg)
			}
		}
		p.Stores = true
		return cmp.Or(err, p.require(n))
	}
	keywords["filemd5"] = hashList(16, func(f *subject.File) []byte { return f.MD5 })
	keywords["filesha1"] = hashList(20, func(f *subject.File) []byte { return f.SHA1 })
	keywords["filesha256"] = hashList(32, func(f *subject.File) []byte { return f.SHA256[:] })
}

// fileConditions can be settled only at a file's end.
type fileConditions struct {
	tests []func(*subject.File) bool
	// parts holds the checks on the name, if the rule reads the content too.
	parts []*part
	// digests has the bit for the size of each digest that the tests read.
	digests uint64
}

func (p *parser) testFile(t func(*subject.File) bool) error {
	if p.file == nil {
		p.file = &fileConditions{}
	}
	p.file.tests = append(p.file.tests, t)
	return p.require(atFileEnd)
}

// byteCount reads a size such as 100 or 2MB, in powers of 1024.
func byteCount(text string) (int64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(text, "kmgib ")
	shift, known := map[string]int{"": 0, "b": 0, "kb": 10, "kib": 10, "mb": 20, "mib": 20, "gb": 30, "gib": 30}[strings.TrimSpace(text[len(digits):])]
	if !known {
		return 0, unknown(text)
	}
	n, err := number(digits, 0, maxNumber>>shift-1)
	return n << shift, err
}

// hashList returns a keyword that looks a file's digest up in a list.
func hashList(size int, digestOf func(*subject.File) []byte) keyword {
	return func(p *parser, value string) error {
		path, negated := cutNegation(value)
		list, err := p.list(unquoted(path), fmt.Sprint("digests of ", size), func(line string) ([]byte, error) { return digest(strings.Fields(line)[0], size) })
		if err != nil {
			return err
		}
		err = p.testFile(func(f *subject.File) bool {
			return f.Incomplete == "" && digestOf(f) != nil && list.has(digestOf(f)) != negated
		})
		p.file.digests |= 1 << size
		return err
	}
}

func digest(text string, size int) ([]byte, error) {
	sum, err := hex.DecodeString(text)
	if err != nil || len(sum) != size {
		return nil, fmt.Errorf("%.80q is not %d hexadecimal digits", text, 2*size)
	}
	return sum, nil
}
