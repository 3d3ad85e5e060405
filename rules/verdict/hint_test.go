package verdict

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

func TestHintsAreThoseOfThePattern(t *testing.T) {
	pattern := regexp.MustCompile(`(?i)pass|pwd|\bpw\b|psw|secret|token|key|auth|sess|sid\b|cookie|cred|bearer|jwt|sig|csrf|xsrf|otp|\bpin\b|code|card|cvv|ssn|[\w+/=-]{20}|\d{12}`)
	pieces := []string{"PW", "pin", "Sid", "s", "d", "_", " ", ".", "é", "\xff", "123456", "12345", "a+b/c=d-e", "ke", "Y", "To", "ken", "cv", "v"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		if got := hintsAtSecret(text); got != pattern.MatchString(text) {
			t.Fatalf("%q: %v", text, got)
		}
	}
}
