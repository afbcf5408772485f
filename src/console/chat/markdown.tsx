/**
 * Markdown as React elements. HTML in it stays text. An image becomes a link, since loading it
 * would tell its host whatever a model was talked into putting in the URL.
 */
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { Fragment, type ReactNode, createElement, memo } from "react";
import { Boundary } from "../ui/feedback.js";

/** Lexing some texts takes time that grows with the square of their length. */
const MAX_CHARS = 30_000;
const SAFE_URL = /^(https?:\/\/|mailto:)/i;

export function Markdown({ text }: { text: string }): ReactNode {
  const plain = <p className="plain">{text}</p>;
  if (text.length > MAX_CHARS) return plain;
  return (
    <Boundary fallback={plain}>
      <Blocks text={text} />
    </Boundary>
  );
}

function Blocks({ text }: { text: string }): ReactNode {
  return (
    <div className="markdown">
      {Lexer.lex(text).map((token, index) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
}

/** While text streams, only its last block changes. */
const Block = memo(
  ({ token }: { token: Token }): ReactNode => draw(token as MarkedToken),
  (before, after) => JSON.stringify(before.token) === JSON.stringify(after.token),
);

function drawAll(tokens: Token[]): ReactNode {
  return tokens.map((token, index) => (
    <Fragment key={index}>{draw(token as MarkedToken)}</Fragment>
  ));
}

function draw(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{drawAll(token.tokens)}</p>;
    case "heading":
      return createElement(`h${Math.min(token.depth + 1, 6)}`, null, drawAll(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return createElement(token.type, null, drawAll(token.tokens));
    case "hr":
    case "br":
      return createElement(token.type);
    case "code":
      return <pre tabIndex={0}>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      if (!token.ordered) return <ul>{drawAll(token.items)}</ul>;
      return <ol start={Number(token.start)}>{drawAll(token.items)}</ol>;
    case "list_item":
      return <li>{drawAll(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled />;
    case "table":
      return drawTable(token);
    case "link":
      return drawLink(token.href, drawAll(token.tokens));
    case "image":
      return drawLink(token.href, `Image: ${token.text || token.href}`);
    case "text":
      return token.tokens ? drawAll(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p>{token.raw}</p> : token.raw;
  }
}

function drawLink(url: string, label: ReactNode): ReactNode {
  if (!SAFE_URL.test(url)) return label;
  return (
    <a href={url} title={url} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function drawTable({ header, rows }: Tokens.Table): ReactNode {
  const drawRow = (cells: Tokens.TableCell[], key?: number): ReactNode => (
    <tr key={key}>
      {cells.map(({ header, align, tokens }, key) =>
        createElement(header ? "th" : "td", { key, style: { textAlign: align } }, drawAll(tokens)),
      )}
    </tr>
  );
  return (
    <div className="table">
      <table>
        <thead>{drawRow(header)}</thead>
        <tbody>{rows.map(drawRow)}</tbody>
      </table>
    </div>
  );
}
