package streammap_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	. "tap-mongodb/tap/taptest"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/streammap"
	"tap-mongodb/tap/testserver"
)

var (
	awkwardNumbers = []string{
		`0`, `1`, `-1`, `2`, `3`, `-7`, `true`, `false`, `0.0`, `-0.0`, `1.0`, `0.1`, `-2.5`, `1e16`, `1e-05`, `1000000.0`, `1.5e300`,
	}
	bigIntegers  = []string{`9007199254740993`, `-9223372036854775808`, `123456789012345678901234567890`}
	awkwardTexts = []string{
		`""`, `"a"`, `"aa"`, `"aaa"`, `"-"`, `"éa-éa"`, `"Straße ǆ ﬁn ŉ"`, `"ΟΔΟΣ Σ Α'Σ ΑΣ'Α"`, `"İstanbul ı"`, `"中文abc 😀"`, `"o'neil mc-x 3rd"`, `"ªº"`,
		`" a \u001c b\u00a0\u2003c\u001f"`, `"a\r\nb\rc\n\nd\u000be\u2028f\u0085"`, `"say \"hi\" it's \\ \u0007\u007f\u00ad\u200b"`, `"ABC1"`, `"٣٤"`,
		`"42"`, `"-007"`, `"+-5"`, `" 1.50 "`,
	}
	numberTexts = []string{`"²"`, `"½"`, `"0x1p3"`, `"0x1F"`, `"1_000"`, `"nan"`, `"-Infinity"`, `"1e3"`, `"1e999"`, `"%s"`, `"{!r}"`, `"123456789012345678901234567890"`}
	containers  = []string{
		`null`, `[]`, `[1]`, `[true]`, `[1.0,1,0.5]`, `[1,true,0]`, `["b","é","a"]`, `[null,[1.0e6,"it's"]]`, `[["k",1]]`, `{}`, `{"a":1}`, `{"a":true}`, `{"é":1e+16,"a":[null]}`,
	}
)

// comparison runs each expression on each document.
type comparison struct {
	Expressions, Documents []string
	// mustRun is set where Python's result may not be refused.
	mustRun bool
}

func singles(values ...[]string) (documents []string) {
	for _, group := range values {
		for _, a := range group {
			documents = append(documents, `{"a":`+a+`}`)
		}
	}
	return documents
}

func pairs(values ...[]string) (documents []string) {
	for _, first := range singles(values...) {
		for _, second := range singles(values...) {
			documents = append(documents, strings.TrimSuffix(first, "}")+`,"b"`+strings.TrimPrefix(second, `{"a"`))
		}
	}
	return documents
}

func list(text string) []string {
	return strings.Split(strings.Join(strings.Fields(text), " "), "; ")
}

func comparisons() []comparison {
	return []comparison{
		{mustRun: true, Documents: singles(awkwardTexts), Expressions: list(`
			a.upper(); a.lower(); a.title(); a.capitalize(); a.strip(); a.lstrip(); a.rstrip(); a.strip(None); a.split(); a.rsplit(); a.split(None, 1);
			a.rsplit(None, 1); a.split(maxsplit=0); a.splitlines(); a.splitlines(True); a.isdigit(); a.isalpha(); a.isalnum(); a.isspace(); a.islower();
			a.isupper(); a.zfill(6); a.zfill(-1); a.find('a', 2); a.rfind('a', 0, -1); a.index('a', -3); a.count('a', 1, 4); a.startswith('a', 1);
			a.endswith(('a', 'c')); a.endswith('a', None, 2); len(a); a[1:-1]; a[::-1]; a[-2:]; a[:1]; (a + 'x') * 2; a.isalpha() and a * 2; list(a); str([a]); md5(a); sha256(a); json.dumps(a);
			f'{a}: {{{len(a)}}} is'; '%s!' % a; '{}{}'.format(a, 1); '*' * len(a); [c for c in a if c != 'a']`)},
		{mustRun: true, Documents: pairs(awkwardTexts), Expressions: list(`
			a + b; a < b; a in b; a.find(b); a.rfind(b); a.rindex(b); a.count(b); a.split(b); a.rsplit(b); a.rsplit(b, 1); a.split(sep=b, maxsplit=1);
			a.strip(b); a.lstrip(b); a.rstrip(b); a.replace(b, 'x'); a.replace(b, '', 1); a.partition(b); a.rpartition(b); a.removeprefix(b);
			a.removesuffix(b); a.startswith(b); a.endswith(b); a.join([b, b]); a.join(b)`)},
		{mustRun: true, Documents: pairs(awkwardNumbers, bigIntegers), Expressions: list(`
			a + b; a - b; a * b; a / b; a // b; a % b; a < b; a <= b; a > b; a >= b; a == b; a != b; a in [b]; a not in (b,); [a] == [b]; {a: 'x'}.get(b); a in {b: 1}`)},
		{mustRun: true, Documents: singles(awkwardNumbers, bigIntegers), Expressions: list(`
			a is False; a is not True; a is None; int(a); float(a); str(a); bool(a); '%d %s%%' % (a, a); '%(k)s' % {'k': a}; '{k}'.format(k=a); str((a,)); json.dumps({a: a})`)},
		{mustRun: true, Documents: []string{
			`{"at":"2024-01-02T03:04:05+00:00"}`, `{"at":"1969-12-31T23:59:59.999000+00:00"}`, `{"at":"2021-01-03T12:00:00+00:00"}`, `{"at":"9999-12-31T00:00:00.001000+00:00"}`,
		}, Expressions: list(`
			at.isoformat(); at.date(); at.date().isoformat(); at.timestamp(); [at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond];
			at.strftime('%Y %y %m %d %e %H %I %M %S %f %p %j %a %A %b %B %w %u %U %W %G %V %F %T %D %R %s %z %Z %% %-d %-m %-H %-I é');
			at < datetime.datetime.fromisoformat('2024-01-02T03:04:05.5+00:00'); at == datetime.datetime.fromisoformat('2024-01-02T03:04:05Z')`)},
		{Documents: []string{`{"at":"2024-01-02T03:04:05+00:00"}`}, Expressions: list(`
			at.strftime('%c'); at.strftime('%L'); at.strftime('%Q %v %+'); at.isoformat(' '); at.tzinfo is None; at * 2; at - at; at.date(1);
			at == datetime.datetime.fromisoformat('2024-01-02T05:04:05+02:00'); at < datetime.datetime.fromisoformat('2024-01-02T04:00:00+02:00');
			datetime.datetime.fromisoformat('2024-01-02T01:00:00+02:00').day; datetime.datetime.fromisoformat('2024-01-02T01:00:00+02:00').date();
			datetime.datetime.fromisoformat('2024-1-2').day; datetime.datetime.fromisoformat('2024-01-02 03:04').minute`)},
		{Documents: singles(awkwardNumbers, bigIntegers, awkwardTexts, numberTexts, containers), Expressions: list(`
			-a; +a; ~a; not a; abs(a); int(a); int(a, 16); int(a, base=0); float(a); str(float(a)); json.dumps(float(a)); str(a); bool(a); len(a); list(a); tuple(a);
			dict(a); dict(k=a); min(a); max(a); sorted(a); sorted(a, reverse=True); any(a); all(a); str(tuple(a)); json.dumps(a); json.dumps(a, sort_keys=True);
			json.dumps({a: 1, 10: 2}, sort_keys=True); json.loads(a); a.keys(); a.items(); str(a.values()); a.keys() == ['a']; a.isdigit(); a.isalnum();
			a.real if a in [1, 2] else 0; a.format('x'); a % 'x'; '%s' % a; '%d' % a; '%x' % a; '%f' % a; '%r' % a; '%g' % a; '{0}{0}'.format(a); '{!r}'.format(a); f'{a}'; f'{a:>{2}}';
			float(a) == float(a); float(a) > 1; max(1, float(a)); {x: 1 for x in a}; {a: 1, 1: 2}; a * 2; 2 * a; [a] * 2; a is 1; b'a' == a; a.zfill(3); a.find('', 9)`)},
		{Documents: pairs(awkwardNumbers, awkwardTexts[:6], containers), Expressions: list(`
			a + b; a - b; a * b; a / b; a // b; a % b; a & b; a | b; a ^ b; a << b; a >> b; a < b; a >= b; a == b; a in b; a and b; a or b; a if b else 0; a[b:]; a[::b];
			(a, 1) < (b, 2); min(a, b); max(a, b); sorted([a, b], reverse=True); a.get(b, 5) if a is not None else 0; a.index(b); a.count(b); a.join(b); a.split('a', b); a.replace('a', 'b', b);
			'xyz'[b] if b in [0, 1, -1] else 0; [a, 5][b] if b in [0, 1] else 0; dict([(a, 1), (b, 2)]); {a: 1} | {b: 2}; {a: 1} == {b: 1}`)},
	}
}

// Whatever runs gives Python's result. A null that is read may give null instead.
func TestExpressionsGivePythonsResultOrAreRefused(t *testing.T) {
	NeedsServers(t)
	python, err := testserver.Tool("pyarrow-python")
	Check(t, err)
	groups := comparisons()
	input, err := json.Marshal(groups)
	Check(t, err)
	command := exec.Command(python, "testdata/evaluate.py")
	command.Stdin = bytes.NewReader(input)
	printed, err := command.Output()
	Check(t, err)

	results := strings.Split(string(printed), "\n")
	for _, group := range groups {
		for _, expression := range group.Expressions {
			run, reported := compile(expression), false
			for _, document := range group.Documents {
				want := results[0]
				results = results[1:]
				got, err := run(document)
				switch {
				case err != nil && (want == "error" || !group.mustRun), err == nil && sameJSON(want, got):
				case (got == "null" || got == "[null]") && strings.Contains(document, "null"):
				case !reported:
					reported = true
					t.Errorf("%s on %s: Python gives %s, the map %s (%v)", expression, document, want, got, err)
				}
			}
		}
	}
	Equal(t, 0, len(results))
}

// compile puts the expression in a list, where a value of any type keeps its JSON.
func compile(expression string) func(document string) (string, error) {
	var mapped []*streammap.Output
	maps, err := streammap.Settings{StreamMaps: singer.Members(fmt.Appendf(nil, `{"c": {"v": %s}}`, singer.Quote("["+expression+"]")))}.Compile()
	if err == nil {
		mapped, err = maps.For("c", "c", singer.Schema(`{"properties": {"a": {}, "b": {}, "at": {}}}`), nil, streammap.Fields{})
	}
	if err != nil {
		return func(string) (string, error) { return "", err }
	}
	mapper := mapped[0].NewMapper()
	return func(document string) (string, error) {
		record, _, err := mapper.Append(nil, []byte(document), false)
		if err != nil {
			return "", err
		}
		return string(singer.Members(record).Get("v")), nil
	}
}

// sameJSON tells 1 from 1.0, and ignores how text is escaped.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&value) != nil {
			return text
		}
		return value
	}
	return a == b || reflect.DeepEqual(decode(a), decode(b))
}
