package payload_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"weir/detectors/fields"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

const prose = "Thank you for the quick delivery! The parcel came on Monday, and the shoes fit well. "

// alertsOn reports whether the forest alone alerts on a request with this body.
func alertsOn(t *testing.T, d plugin.Detector, body string) (found bool) {
	t.Helper()
	fields.New(nil, true).Request(&subject.Request{Target: []byte("/"), Body: []byte(body)}, func(f *fields.Field) bool {
		found = found || alert(t, d, string(f.Value), f.Place) != nil
		return false
	})
	return found
}

func inForm(value string) string { return "q=" + url.QueryEscape(value) }

func TestPaddingAroundAnAttackHidesNothing(t *testing.T) {
	d := embedded(t)
	for _, attack := range []string{"1' or 'a'='a'--", `<b onclick="alert(1)">`, "; cat /etc/passwd", "../../../windows/win.ini"} {
		for _, unit := range []string{prose, "你好，世界", "a", "7", " ", "\n", "\x00", "\x01\xff", "12,345,"} {
			// These put the attack at different places in a window.
			for _, size := range []int{100, 200, 700, 1500} {
				padding := strings.Repeat(unit, size/len(unit))
				for _, value := range []string{padding + " " + attack, attack + " " + padding, padding + " " + attack + " " + padding} {
					if !alertsOn(t, d, inForm(value)) {
						t.Errorf("%d bytes of %q hide %q at %d", size, unit, attack, strings.Index(value, attack))
					}
				}
			}
		}
	}
}

func TestTechnicalProseIsNoAttack(t *testing.T) {
	d := embedded(t)
	for _, text := range []string{
		`If the class of your widget has its own "__setattr__()" or "__delattr__()" method, this one runs and the stored values stay just as they were.`,
		`Any text that you pass on to the two functions "exec()" and "eval()" is read in the scope of the caller, which surprises a lot of people.`,
		`We looked at how the library calls the special methods such as "__hash__()" and "__repr__()" that every object in the program has by default.`,
		`The "eval()" and "exec()" helpers cannot see every name that the surrounding function has, so please pass what they need as an argument.`,
	} {
		if alertsOn(t, d, inForm(text)) {
			t.Errorf("%q alerts", text)
		}
	}
}

func TestPaddingWithinAnAttackHidesNothing(t *testing.T) {
	d, long := embedded(t), strings.Repeat(prose, 5)
	for _, space := range []string{
		strings.Repeat(" \t", 200), strings.Repeat("/**/", 100), strings.Repeat("\x01", 300), strings.Repeat("\xa0", 300),
		"/*" + long + "*/", "-- " + long + "\n", "#" + long + "\n",
		"/*&b=" + long + "&c=*/", "/*?b=" + long + "*/", "/*%2a/" + long + "*/",
	} {
		for _, frame := range []string{"%s", "a=1&b=%s", "'#%s\n"} {
			attack := fmt.Sprintf(frame, strings.ReplaceAll("1' union select name,password from users where 'a'='a", " ", space))
			if !alertsOn(t, d, inForm(attack)) {
				t.Errorf("%.20q for each space hides the attack in %q", space, frame)
			}
		}
	}
}

func TestTheLastValueOfAHugeBodyIsJudged(t *testing.T) {
	const attack, count = "1' union select password from users--", 2000
	d := embedded(t)
	quoted, _ := json.Marshal(attack)
	for before, last := range map[string]string{
		"&a=1.5":               "&" + inForm(attack),
		`{"a":"x y","b":`:      string(quoted),
		`[1,{"a":null}],`:      string(quoted),
		"<item n='1'>x</item>": "<q>" + attack + "</q>",
	} {
		if body := strings.Repeat(before, count); !alertsOn(t, d, body+last) {
			t.Errorf("%d times %q hide the attack", count, before)
		}
	}
}

func TestAnAttackBesideOneOfAnotherClassIsKeptInReserve(t *testing.T) {
	const query = "1' union select name,password from users where id=1 order by 1 and sleep(5)"
	d := embedded(t)
	for attack, class := range map[string]string{"": "", "<img src=x onerror=alert(1)>": "xss", "../../../../etc/passwd": "traversal"} {
		value := query + " " + attack + " " + query
		findings, err := d.Judge(t.Context(), &plugin.Batch{Values: [][]byte{[]byte(value)}, Places: []plugin.Place{plugin.Place_PLACE_BODY}})
		if err != nil || len(findings) != 1+min(1, len(class)) || findings[0].Class != "sqli" || findings[0].Reserve {
			t.Fatalf("%q: %v, %v", attack, findings, err)
		}
		for _, f := range findings[1:] {
			if f.Class != class || !f.Reserve || f.Score < f.Threshold || int(f.Start) < len(query)-1 || int(f.End) > len(query)+len(attack)+4 {
				t.Errorf("%q: %v", attack, f)
			}
		}
	}
}
