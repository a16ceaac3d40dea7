// usage: node grammar.mjs GRAMMAR.ebnf FLOW...
// Names each flow that the grammar does not produce, and exits 1 if there is one.
// A matcher takes a position and gives all those at which it can end, so ambiguity does no harm.
import { readFileSync } from 'node:fs';

// What the grammar says in words: its special sequences, by their beginnings.
const SPECIAL = {
    'text with balanced': /(?:[^{}"']|"(?:\\.|[^"\\])*"|'[^']*'|\{[^{}]*\})*/y,
    'a character but a blank': /[^\s"'\\|;&<>`$]|\$(?![A-Za-z_{(])/y,
    'a character but "': /[^"`$]|\$(?![A-Za-z_{(])/y,
    'a literal that is the name': /[A-Za-z][^\s/@]*/y,
    'text in single or double quotes': /"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'/y,
    'A to Z': /[A-Za-z\x80-\uffff]/y,
    '0 to 9': /[0-9]/y,
    'any character but NUL': /[^\0]/y,
    'one or more newlines': /(?:[ \t]*(?:#.*)?\n)+|$/y,
};

// And where its opening comment lets blanks stand: what is passed over inside each of these rules.
const BLANKS = { none: /(?:)/y, line: /(?:[ \t]|\\\n)*/y, lines: /(?:\s|\\\n|(?<=\s)#.*)*/y };
const WORDS = /^(word|literal|setting|name|variable|path|reference|amount|field|selector)$/;
const BRACKETS = /^(bracketed|expansion|index)$/;

const rules = {};
let text, known, furthest;

const joins = (at) => /^\w\w$/.test(text.slice(Math.max(at - 1, 0), at + 1));
const unite = (lists) => [...new Set(lists.flat())];

function advance(pattern, at) {
    pattern.lastIndex = at;
    return pattern.test(text) ? [pattern.lastIndex] : [];
}

function token(match) {
    return (at, blanks) => {
        const [start] = advance(BLANKS[blanks], at);
        furthest = Math.max(furthest, start);
        return match(start).filter((end) => blanks === 'none' || !joins(end));
    };
}

function rule(name) {
    return (at, blanks) => {
        const key = `${name} ${at} ${blanks}`;
        const match = WORDS.test(name) ? token((start) => rules[name](start, 'none')) : rules[name];
        const opens = BRACKETS.test(name) && !(name === 'bracketed' && blanks === 'lines');
        if (!known.has(key)) known.set(key, match(at, opens ? enter(at) : blanks));
        return known.get(key);
    };
}

// A newline may follow an opening bracket, but not come before the outermost one.
const enter = (at) => (/^[ \t]*(\n|#)/.test(text.slice(at, at + 200)) ? 'none' : 'lines');

const repeated = (body) => (at, blanks) => {
    const ends = new Set([at]);
    for (const end of ends) body(end, blanks).forEach((next) => ends.add(next));
    return [...ends];
};

function readGrammar(source) {
    const tokens = source.match(/\(\*[^]*?\*\)|"[^"]*"|'[^']*'|\?[^?]*\?|[a-z]+(?: [a-z]+)*|\S/g)
        .filter((word) => !word.startsWith('(*'));
    const take = (word) => tokens[0] === word && tokens.shift();
    const expect = (word, result) => {
        if (!take(word)) throw new Error(`expected ${word} before ${tokens.slice(0, 5).join(' ')}`);
        return result;
    };
    const list = (separator, item) => [item(), ...(take(separator) ? list(separator, item) : [])];

    function primary() {
        const word = tokens.shift();
        if (word === '(') return expect(')', choice());
        if (word === '{') return expect('}', repeated(choice()));
        if (word === '[') {
            const body = choice();
            return expect(']', (at, blanks) => unite([[at], body(at, blanks)]));
        }
        if (word[0] === '?') {
            const meant = Object.keys(SPECIAL).find((start) => word.startsWith(`? ${start}`));
            return token((at) => advance(SPECIAL[meant], at));
        }
        if (/^[a-z]/.test(word)) return rule(word);
        const terminal = word.slice(1, -1);
        return token((at) => (text.startsWith(terminal, at) ? [at + terminal.length] : []));
    }
    function term() {
        const body = primary(), exception = take('-') ? primary() : () => [];
        return (at, blanks) =>
            body(at, blanks).filter((end) => !exception(at, blanks).includes(end));
    }
    function sequence() {
        const terms = list(',', term);
        return (at, blanks) =>
            terms.reduce((ends, next) => unite(ends.map((end) => next(end, blanks))), [at]);
    }
    function choice() {
        const ways = list('|', sequence);
        return (at, blanks) => unite(ways.map((way) => way(at, blanks)));
    }

    while (tokens.length > 0) {
        const name = expect('=', tokens.shift());
        rules[name] = expect(';', choice());
    }
}

readGrammar(readFileSync(process.argv[2], 'utf8'));
for (const file of process.argv.slice(3)) {
    [text, known, furthest] = [readFileSync(file, 'utf8'), new Map(), 0];
    if (rules.flow(0, 'line').includes(text.length)) continue;
    console.log(`${file}:${text.slice(0, furthest).split('\n').length}: not in the grammar`);
    process.exitCode = 1;
}
