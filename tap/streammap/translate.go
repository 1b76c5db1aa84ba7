package streammap

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

const maxExpressionBytes = 10000

// expression is a Python expression in Starlark's terms. Operators, indexing,
// attributes and method calls become calls of our own functions, which follow
// Python's rules and notice a missing field.
type expression struct {
	text     string
	starlark string
	tree     syntax.Expr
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
	e.starlark, e.tree = p.print(tree), tree
	if p.err != nil {
		return nil, fmt.Errorf("cannot run %q: %w", e.text, p.err)
	}
	return e, nil
}

var (
	pythonToken = regexp.MustCompile(`(?s)'''.*?'''|""".*?"""|(?:\b[fF])?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\bis(?:\s+not)?(?:\s+(?:None|True|False))?\b`)
	placeholder = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)
	formatSpec  = regexp.MustCompile(`(![rsa]|:[^\])'"]*)\}$`)
	// Starlark has % and format, but without widths or precisions.
	literalSpec = regexp.MustCompile(`%[-+ 0-9.#]+[a-zA-Z]|\{[^{}]*:[^{}]+\}`)
)

// identityPrefix marks the None, True or False that followed is, once that has become ==.
const identityPrefix = "__is_"

// rewriteTokens replaces the syntax that Starlark lacks: is, and f-strings.
func rewriteTokens(text string) (_ string, err error) {
	text = pythonToken.ReplaceAllStringFunc(text, func(token string) string {
		switch {
		case strings.HasPrefix(token, "is"):
			words := strings.Fields(token)
			operand := words[len(words)-1]
			if operand == "is" || operand == "not" {
				err = errors.New("is and is not are supported only before None, True or False; use == or !=")
			}
			if slices.Contains(words, "not") {
				return "!= " + identityPrefix + operand
			}
			return "== " + identityPrefix + operand
		case token[0] != 'f' && token[0] != 'F':
			return token
		}
		if strings.ContainsAny(placeholder.ReplaceAllString(token, ""), "{}") {
			err = fmt.Errorf("the nested or unmatched braces in %s are not supported", token)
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
		if n.Token == syntax.BYTES {
			return p.refuse("bytes are not supported")
		}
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
		if n.Op == syntax.STARSTAR {
			return p.refuse("** is not supported")
		}
		return n.Op.String() + " " + p.print(n.X)
	case *syntax.BinaryExpr:
		return p.binary(n)
	case *syntax.CondExpr:
		return p.print(n.True) + " if " + p.print(n.Cond) + " else " + p.print(n.False)
	case *syntax.ListExpr:
		return "[" + p.list(n.List...) + "]"
	case *syntax.TupleExpr:
		return "(" + p.list(n.List...) + ")"
	case *syntax.DictExpr:
		return "dict({" + p.list(n.List...) + "})"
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
		return fmt.Sprintf("_attribute(%s, %q)", p.receiver(n.X), n.Name.Name)
	case *syntax.CallExpr:
		return p.call(n)
	case *syntax.Comprehension:
		return p.comprehension(n)
	}
	return p.refuse("lambda is not supported")
}

func (p *printer) binary(n *syntax.BinaryExpr) string {
	if name, isName := n.Y.(*syntax.Ident); isName && strings.HasPrefix(name.Name, identityPrefix) {
		return fmt.Sprintf("(_is(%s, %s) %s True)", p.print(n.X), strings.TrimPrefix(name.Name, identityPrefix), n.Op)
	}
	switch n.Op {
	case syntax.EQ: // a keyword argument
		return n.X.(*syntax.Ident).Name + "=" + p.print(n.Y)
	case syntax.AND, syntax.OR:
		return p.print(n.X) + " " + n.Op.String() + " " + p.print(n.Y)
	case syntax.PERCENT:
		p.checkFormat(n.X)
	}
	return fmt.Sprintf("_operate(%d, %s %s)", n.Op, p.list(n.X, n.Y), starlark.Bool(showsText(n.X) || showsText(n.Y)))
}

// showsText reports whether a node is text whatever the record holds.
func showsText(node syntax.Expr) bool {
	switch n := node.(type) {
	case *syntax.Literal:
		return n.Token == syntax.STRING
	case *syntax.ParenExpr:
		return showsText(n.X)
	case *syntax.BinaryExpr:
		return n.Op == syntax.PLUS && (showsText(n.X) || showsText(n.Y))
	case *syntax.CallExpr:
		function, isFunction := n.Fn.(*syntax.Ident)
		return isFunction && function.Name == "str"
	}
	return false
}

// receiver prints what stands before a dot. A date that is parsed there keeps its offset.
func (p *printer) receiver(node syntax.Expr) string {
	if call, isCall := node.(*syntax.CallExpr); isCall && moduleMember(call.Fn) == "datetime.datetime.fromisoformat" {
		return "_local_date(" + p.list(call.Args...) + ")"
	}
	return p.print(node)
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
		if dot.Name.Name == "strftime" && len(call.Args) > 0 {
			if layout, isLiteral := call.Args[0].(*syntax.Literal); isLiteral {
				p.err = errors.Join(p.err, checkDirectives(layout.Raw))
			}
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
	return fmt.Sprintf("_method(%s, %q, %s)", p.receiver(dot.X), dot.Name.Name, p.list(call.Args...))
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
		return "dict({" + text + "})"
	}
	return "[" + text + "]"
}
