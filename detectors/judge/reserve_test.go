package judge_test

import (
	"context"
	"os"
	"slices"
	"testing"

	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// twoMinds finds one class in every value, and keeps another in reserve.
type twoMinds struct{ *stand }

func (twoMinds) Judge(_ context.Context, batch *plugin.Batch, _ []*os.File) (result host.Result) {
	for i := range uint32(len(batch.Values)) {
		result.Findings = append(result.Findings,
			&plugin.Finding{Index: i, Class: "bad", Score: 1}, &plugin.Finding{Index: i, Class: "worse", Score: 1, Reserve: true})
	}
	return result
}

func TestAReserveAlertsOnlyInPlaceOfWhatIsExcused(t *testing.T) {
	for _, test := range []struct {
		review        float64
		excused, want []string
	}{
		{1, nil, []string{"bad"}},
		{1, []string{"worse"}, []string{"bad"}},
		{1, []string{"bad"}, []string{"worse"}},
		{1, []string{"bad", "worse"}, nil},
		{0, []string{"bad"}, nil},
	} {
		first := twoMinds{valueStand("first", nil)}
		first.description.Threats = append(first.description.Threats, &plugin.Threat{Class: "worse"})
		docket := seat(t, first, newStand(&plugin.Description{Name: "second", Reviews: "first"}, map[string]float64{"/": test.review}))
		for _, when := range []string{"new", "remembered"} {
			c := docket.AddRequest(&subject.Request{Target: []byte("/a")})
			docket.Judge(t.Context())
			docket.Excuse(c, func(_, class string) bool { return slices.Contains(test.excused, class) })
			var got []string
			for _, f := range docket.Outcome(c).Findings {
				if f.Alerts || f.Threat.Class == "worse" {
					got = append(got, f.Threat.Class)
				}
			}
			if docket.Reset(); !slices.Equal(got, test.want) {
				t.Errorf("%+v, %s: got %v", test, when, got)
			}
		}
	}
}
