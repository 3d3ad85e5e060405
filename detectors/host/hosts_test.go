package host

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"weir/detectors/plugin"
)

func TestWhatIsSaidOfHostsMustBeFitToLog(t *testing.T) {
	batch := &plugin.Batch{Hosts: []*plugin.HostWindow{{}}}
	for text, fit := range map[string]bool{
		`hosts {state: "x" status: 2 score: 1 measures {name: "bytes_sent" observed: 1e300}}`: true,
		`findings {episode {peers {address: "1234" port: 65535}}}`:                            true,
		`hosts {index: 1}`:   false,
		`hosts {status: 3}`:  false,
		`hosts {score: nan}`: false,
		`hosts {state: "` + strings.Repeat("x", maxState+1) + `"}`: false,
		`hosts {measures {name: "a\"b"}}`:                          false,
		`hosts {measures {name: "a" expected: inf}}`:               false,
		`findings {episode {measures {name: "a" recent: nan}}}`:    false,
		`findings {episode {peers {address: "123"}}}`:              false,
	} {
		answer := &plugin.Judgement{}
		if err := prototext.Unmarshal([]byte(text), answer); err != nil {
			t.Fatal(err)
		}
		if err := checkHosts(answer, batch); (err == nil) != fit {
			t.Errorf("%.80s: %v", text, err)
		}
	}
}
