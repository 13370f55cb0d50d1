//! YAML, JSON and XML as one kind of tree.
//!
//! The parsers give events and not trees of their own, because those would copy what a YAML alias names, and nest
//! without a limit. A small damaged file could then take all memory, or the stack.

use std::collections::HashMap;
use std::rc::Rc;

use quick_xml::events::Event as Xml;
use yaml_rust2::parser::{Event as Yaml, Parser};

use crate::error::{Error, Result, require};

const MOST_DEPTH: usize = 32;
/// Later keys of a map are not looked at. Aliases can make a small file have millions.
const MOST_KEYS: usize = 1024;

/// A scalar, a list or a map. An XML element may have both text and children.
#[derive(Default)]
pub struct Node {
    pub text: String,
    /// Each with its key, which in a list is empty.
    pub children: Vec<(String, Rc<Node>)>,
}

/// A name without its letter case and punctuation, so that `Camera_Matrix` is `cameraMatrix`.
pub fn simplified(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Node {
    /// Takes UTF-8, or with a byte order mark UTF-16.
    pub fn parse(bytes: &[u8]) -> Result<Rc<Self>> {
        // Editors and web pages leave tabs and no-break spaces, which YAML does not take for white space.
        let text = encoding_rs::UTF_8.decode(bytes).0.replace(['\t', '\u{a0}'], " ");
        match text.trim_start().chars().next() {
            None => Err(Error::input("It is empty")),
            Some('<') => from_xml(&text),
            Some('{' | '/') => from_yaml(&without_json_comments(&text)),
            // OpenCV's header is not YAML. As a comment, it keeps the numbers of the lines.
            Some(_) => from_yaml(&text.replacen("%YAML", "#", 1)),
        }
    }

    /// The first child whose simplified key is one of `names` and then `suffix`, with its key.
    pub fn find(&self, names: &[&str], suffix: &str) -> Option<(&str, &Self)> {
        let is_wanted = |key: &str| simplified(key).strip_suffix(suffix).is_some_and(|name| names.contains(&name));
        self.children.iter().take(MOST_KEYS).find(|(key, _)| is_wanted(key)).map(|(key, node)| (&key[..], &**node))
    }

    /// Whether its values have names, as in `{cx: 320, fx: 500}`, so that their order says nothing.
    pub fn has_named_values(&self) -> bool {
        // OpenCV's XML calls each item of a list `_`.
        self.find(&["data"], "").is_none() && self.children.first().is_some_and(|(key, _)| !simplified(key).is_empty())
    }

    /// The words of a scalar, of a list, of a list of lists, or of the `data` of an OpenCV or ROS matrix.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        fn with_children(node: &Node) -> impl Iterator<Item = &Node> {
            [node].into_iter().chain(node.children.iter().take(16).map(|(_, child)| &**child))
        }
        let list = self.find(&["data"], "").map_or(self, |(_, data)| data);
        let items = list.children.iter().take(16).flat_map(|(_, item)| with_children(item));
        [list].into_iter().chain(items).flat_map(|node| node.text.split_whitespace())
    }
}

/// A node whose end has not come yet.
#[derive(Default)]
struct Open {
    node: Node,
    /// In XML its name, and in a YAML map the key whose value comes next.
    key: Option<String>,
    is_map: bool,
    anchor: usize,
}

fn open(stack: &mut Vec<Open>, new: Open) -> Result<()> {
    require!(stack.len() < MOST_DEPTH, "It is nested more than {MOST_DEPTH} deep");
    stack.push(new);
    Ok(())
}

/// OpenCV writes comments as C++ has them. Strings are matched too, so that slashes within them stay.
fn without_json_comments(text: &str) -> String {
    let pattern =
        regex_lite::Regex::new(r#"("(?:\\.|[^"\\])*"?)|//.*|/\*(?s:.)*?(?:\*/|$)"#).expect("the pattern is valid");
    pattern.replace_all(text, "$1").into()
}

/// Reads the first document. JSON is YAML too.
fn from_yaml(text: &str) -> Result<Rc<Node>> {
    let (mut parser, mut stack, mut anchors) = (Parser::new_from_str(text), Vec::<Open>::new(), HashMap::new());
    loop {
        let event =
            parser.next_token().map_err(|error| Error::input(format!("It is not valid YAML or JSON: {error}")))?.0;
        let (node, anchor) = match event {
            Yaml::MappingStart(anchor, _) | Yaml::SequenceStart(anchor, _) => {
                open(&mut stack, Open { is_map: matches!(event, Yaml::MappingStart(..)), anchor, ..Open::default() })?;
                continue;
            }
            Yaml::MappingEnd | Yaml::SequenceEnd => {
                let Open { node, anchor, .. } = stack.pop().unwrap_or_default();
                (Rc::new(node), anchor)
            }
            Yaml::Scalar(text, _, anchor, _) => (Rc::new(Node { text, ..Node::default() }), anchor),
            Yaml::Alias(anchor) => (anchors.get(&anchor).cloned().unwrap_or_default(), 0),
            Yaml::StreamEnd => return Ok(Rc::default()),
            _ => continue,
        };
        // Only a list of numbers is worth an alias, and aliases of anything deeper could nest without a limit.
        if anchor != 0 && node.children.iter().all(|(_, child)| child.children.is_empty()) {
            anchors.insert(anchor, node.clone());
        }
        let Some(parent) = stack.last_mut() else { return Ok(node) };
        match parent.key.take() {
            None if parent.is_map => parent.key = Some(node.text.chars().take(100).collect()),
            key => parent.node.children.push((key.unwrap_or_default(), node)),
        }
    }
}

/// Reads the root element.
fn from_xml(text: &str) -> Result<Rc<Node>> {
    let (mut reader, mut stack) = (quick_xml::Reader::from_str(text), Vec::<Open>::new());
    loop {
        match reader.read_event().map_err(|error| Error::input(format!("It is not valid XML: {error}")))? {
            Xml::Start(tag) => open(&mut stack, Open { key: Some(tag.name().0.into()), ..Open::default() })?,
            Xml::Text(text) => stack.last_mut().into_iter().for_each(|open| open.node.text += &text.xml10_content()),
            Xml::End(_) => {
                let Open { node, key, .. } = stack.pop().unwrap_or_default();
                let Some(parent) = stack.last_mut() else { return Ok(Rc::new(node)) };
                parent.node.children.push((key.unwrap_or_default(), Rc::new(node)));
            }
            Xml::Eof => return Err(Error::input("It is not valid XML: it ends before its last tag is closed")),
            _ => {}
        }
    }
}
