package streammap

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"
)

const maxExpressionBytes = 10000

// expression is a Python expression in Starlark's terms. Indexing, attributes
// and method calls become calls of our own functions, which count characters as
// Python does and notice a missing field.
type expression struct {
	text     string
	starlark string
	names    []string // that it reads from the record or the stream
}

func translate(text string) (*expression, error) {
	e := &expression{text: strings.TrimSpace(text)}
	if len(text) > maxExpressionBytes {
		return nil, errors.New("the expression is over the limit of 10,000 bytes")
	}
	source, err := rewriteTokens(e.text)
	if err != nil {
		return nil, err
	}
	tree, err := (&syntax.FileOptions{}).ParseExpr("", "("+source+"\n)", 0)
	if failure, ok := errors.AsType[syntax.Error](err); ok {
		return nil, fmt.Errorf("cannot run %q: %s (**, chained comparisons, sets and generators are not supported)", e.text, failure.Msg)
	}
	p := printer{expression: e}
	e.starlark = p.print(tree)
	if p.err != nil {
		return nil, fmt.Errorf("cannot run %q: %w", e.text, p.err)
	}
	return e, nil
}

var (
	pythonToken = regexp.MustCompile(`(?s)(?:\b[fF])?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\bis\s+not\b|\bis\b`)
	placeholder = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)
	formatSpec  = regexp.MustCompile(`(![rsa]|:[^\])'"]*)\}$`)
	numericVerb = regexp.MustCompile(`%[^s%(]`)
	// Starlark has % and format, but without widths or precisions.
	literalSpec = regexp.MustCompile(`%[-+ 0-9.#]+[a-zA-Z]|\{[^{}]*:[^{}]+\}`)
)

// rewriteTokens replaces the syntax that Starlark lacks: is, and f-strings.
func rewriteTokens(text string) (_ string, err error) {
	text = pythonToken.ReplaceAllStringFunc(text, func(token string) string {
		switch {
		case token == "is":
			return "=="
		case strings.HasPrefix(token, "is"):
			return "!="
		case token[0] != 'f' && token[0] != 'F':
			return token
		}
		quote := token[1:2]
		return "(" + placeholder.ReplaceAllStringFunc(token[1:], func(part string) string {
			if part == "{{" || part == "}}" {
				return part[:1]
			}
			inner, failure := rewriteTokens(part[1 : len(part)-1])
			err = errors.Join(err, failure)
			if formatSpec.MatchString(part) {
				err = fmt.Errorf("the format specification in %s is not supported", part)
			}
			return quote + " + str(" + inner + ") + " + quote
		}) + ")"
	})
	return text, err
}

// printer writes a syntax tree back as text, and refuses what cannot run.
type printer struct {
	*expression
	bound []string // the variables of enclosing comprehensions
	err   error
}

func (p *printer) refuse(format string, arguments ...any) string {
	if p.err == nil {
		p.err = fmt.Errorf(format, arguments...)
	}
	return ""
}

func (p *printer) list(nodes ...syntax.Expr) string {
	texts := make([]string, len(nodes))
	for i, node := range nodes {
		texts[i] = p.print(node) + ", "
	}
	return strings.Join(texts, "")
}

func (p *printer) print(node syntax.Expr) string {
	switch n := node.(type) {
	case nil:
		return "None"
	case *syntax.Literal:
		return n.Raw
	case *syntax.Ident:
		if n.Name == "None" || n.Name == "True" || n.Name == "False" {
			return n.Name
		}
		if !slices.Contains(p.bound, n.Name) && !slices.Contains(p.names, n.Name) {
			p.names = append(p.names, n.Name)
		}
		return variable(n.Name)
	case *syntax.ParenExpr:
		return "(" + p.print(n.X) + ")"
	case *syntax.UnaryExpr:
		return n.Op.String() + " " + p.print(n.X)
	case *syntax.BinaryExpr:
		if name, isKeyword := n.X.(*syntax.Ident); isKeyword && n.Op == syntax.EQ {
			return name.Name + "=" + p.print(n.Y)
		}
		switch template, isLiteral := n.X.(*syntax.Literal); {
		case n.Op == syntax.EQL:
			return "_equal(" + p.list(n.X, n.Y) + ")"
		case n.Op == syntax.NEQ:
			return "(not _equal(" + p.list(n.X, n.Y) + "))"
		case n.Op == syntax.PERCENT && isLiteral && template.Token == syntax.STRING:
			p.checkFormat(template)
			if !numericVerb.MatchString(template.Raw) {
				return template.Raw + " % _texts(" + p.print(n.Y) + ")"
			}
		}
		return p.print(n.X) + " " + n.Op.String() + " " + p.print(n.Y)
	case *syntax.CondExpr:
		return p.print(n.True) + " if " + p.print(n.Cond) + " else " + p.print(n.False)
	case *syntax.ListExpr:
		return "[" + p.list(n.List...) + "]"
	case *syntax.TupleExpr:
		return "(" + p.list(n.List...) + ")"
	case *syntax.DictExpr:
		return "{" + p.list(n.List...) + "}"
	case *syntax.DictEntry:
		return p.print(n.Key) + ": " + p.print(n.Value)
	case *syntax.IndexExpr:
		return "_index(" + p.list(n.X, n.Y) + ")"
	case *syntax.SliceExpr:
		return "_slice(" + p.list(n.X, n.Lo, n.Hi, n.Step) + ")"
	case *syntax.DotExpr:
		if name := moduleMember(n); name == "datetime.timezone.utc" || name == "datetime.UTC" {
			return "None" // every time is in UTC
		} else if name != "" {
			return p.refuse("%s is not supported", name)
		}
		return fmt.Sprintf("_attribute(%s, %q)", p.print(n.X), n.Name.Name)
	case *syntax.CallExpr:
		return p.call(n)
	case *syntax.Comprehension:
		return p.comprehension(n)
	}
	return p.refuse("lambda is not supported")
}

// variable keeps the user's names apart from those of functions.
func variable(name string) string { return "v_" + name }

func (p *printer) call(call *syntax.CallExpr) string {
	dot, isMethod := call.Fn.(*syntax.DotExpr)
	name := moduleMember(call.Fn)
	if function, ok := call.Fn.(*syntax.Ident); ok {
		name = function.Name
	}
	if isMethod && name == "" {
		p.checkKeywords(call, dot.Name.Name)
		if dot.Name.Name == "format" {
			p.checkFormat(dot.X)
		}
	} else {
		p.checkKeywords(call, name)
	}
	switch internal := strings.ReplaceAll(name, ".", "_"); {
	case name != "" && name[0] != '_' && functions[internal] != nil:
		return internal + "(" + p.list(call.Args...) + ")"
	case name != "":
		return p.refuse("the function %s is not supported", name)
	case !isMethod:
		return p.refuse("only functions and methods can be called")
	case !isMethodName(dot.Name.Name):
		return p.refuse("the method %s is not supported", dot.Name.Name)
	}
	return fmt.Sprintf("_method(%s, %q, %s)", p.print(dot.X), dot.Name.Name, p.list(call.Args...))
}

var keywords = map[string][]string{
	"json.dumps": {"default", "sort_keys"}, "split": {"sep", "maxsplit"}, "rsplit": {"sep", "maxsplit"},
	"sorted": {"reverse"}, "int": {"base"}, "datetime.datetime.now": {"tz"},
}

func (p *printer) checkKeywords(call *syntax.CallExpr, function string) {
	for _, argument := range call.Args {
		if named, ok := argument.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ && function != "dict" && function != "format" {
			if keyword := named.X.(*syntax.Ident).Name; !slices.Contains(keywords[function], keyword) {
				p.refuse("the argument %s of %s is not supported", keyword, function)
			}
		}
	}
}

func (p *printer) checkFormat(template syntax.Expr) {
	if literal, ok := template.(*syntax.Literal); ok && literalSpec.MatchString(literal.Raw) {
		p.refuse("the format specification %s is not supported", literalSpec.FindString(literal.Raw))
	}
}

// moduleMember returns a name such as json.dumps, or "" if the node is none.
func moduleMember(node syntax.Expr) string {
	dot, ok := node.(*syntax.DotExpr)
	if !ok {
		return ""
	}
	if root, ok := dot.X.(*syntax.Ident); ok && (root.Name == "json" || root.Name == "datetime" || root.Name == "fake") {
		return root.Name + "." + dot.Name.Name
	}
	if parent := moduleMember(dot.X); parent != "" {
		return parent + "." + dot.Name.Name
	}
	return ""
}

func (p *printer) comprehension(n *syntax.Comprehension) string {
	outer := len(p.bound)
	var clauses string
	for _, clause := range n.Clauses {
		switch c := clause.(type) {
		case *syntax.ForClause:
			items := p.print(c.X)
			syntax.Walk(c.Vars, func(node syntax.Node) bool {
				if name, ok := node.(*syntax.Ident); ok {
					p.bound = append(p.bound, name.Name)
				}
				return true
			})
			clauses += " for " + p.print(c.Vars) + " in list(" + items + ")"
		case *syntax.IfClause:
			clauses += " if " + p.print(c.Cond)
		}
	}
	text := p.print(n.Body) + clauses
	p.bound = p.bound[:outer]
	if n.Curly {
		return "{" + text + "}"
	}
	return "[" + text + "]"
}
