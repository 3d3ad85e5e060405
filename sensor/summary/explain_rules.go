package summary

import (
	"weir/reassembly/oddity"
	"weir/sensor/match"
)

func init() { learn(ruleMeanings) }

var ruleMeanings = map[oddity.Name]meaning{
	match.BlockDelayed: lost("packets after which drop rules were left for later, since their flow took too long to search"),
	match.RegexpLimit:  lost("times that a rule's regular expression was given up as too slow"),
	match.RetryLimit:   lost("times that a rule was given up after too many partial matches"),
}
