//! Values of a TOML document that know their places.

use toml_edit::{ImDocument, Item, Table, TableLike, Value};
use wmsweep_expression::{Expr, Kind};

use super::{DefaultValue, Formula, PlantDefault};
use crate::plant::{Place, PlantError};

const MAX_NAME_BYTES: usize = 64;

pub(super) struct Reader {
    document: ImDocument<String>,
    /// The byte at which each line begins.
    line_starts: Vec<usize>,
}

/// A value, with the key that it is under.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    reader: &'a Reader,
    pub name: &'a str,
    /// That of the key, or of an item of a list.
    pub place: Place,
    content: Content<'a>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Table(&'a Table),
    Value(&'a Value),
    /// `[[name]]`, which no part of a plant is.
    Tables,
}

impl Reader {
    pub fn new(text: &str) -> Result<Self, PlantError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let document = ImDocument::parse(text.clone()).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let message = error.message().trim().replace('\n', "; ");
            Place::FIRST
                .after(before)
                .error(format!("this is not TOML ({message}); an expression goes in straight double quotes"))
        })?;
        Ok(Self { document, line_starts })
    }

    pub fn root(&self) -> Field<'_> {
        Field { reader: self, name: "", place: Place::FIRST, content: Content::Table(self.document.as_table()) }
    }

    fn place(&self, byte: usize) -> Place {
        let line = self.line_starts.partition_point(|&start| start <= byte);
        Place { line, column: 1 }.after(&self.document.raw()[self.line_starts[line - 1]..byte])
    }
}

impl<'a> Field<'a> {
    fn table(&self) -> Option<&'a dyn TableLike> {
        match self.content {
            Content::Table(table) => Some(table),
            Content::Value(Value::InlineTable(table)) => Some(table),
            _ => None,
        }
    }

    fn value(&self) -> Option<&'a Value> {
        if let Content::Value(value) = self.content { Some(value) } else { None }
    }

    fn must_be(&self, what: &str) -> PlantError {
        self.place.error(format!("`{}` must be {what}", self.name))
    }

    pub fn is_table(&self) -> bool {
        self.table().is_some()
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        let (key, item) = self.table()?.get_key_value(key)?;
        let content = match item {
            Item::Table(table) => Content::Table(table),
            Item::Value(value) => Content::Value(value),
            Item::ArrayOfTables(_) | Item::None => Content::Tables,
        };
        let place = key.span().map_or(self.place, |span| self.reader.place(span.start));
        Some(Self { reader: self.reader, name: key.get(), place, content })
    }

    pub fn required(&self, key: &str) -> Result<Self, PlantError> {
        self.get(key).ok_or_else(|| self.place.error(format!("`{}` needs the key `{key}`", self.name)))
    }

    fn fields(&self) -> Result<Vec<Self>, PlantError> {
        let table = self.table().ok_or_else(|| self.must_be("a table"))?;
        Ok(table.iter().filter_map(|(key, _)| self.get(key)).collect())
    }

    /// Refuses any key but `keys`, of which each is `what`.
    pub fn allow_only(&self, keys: &[&str], what: &str) -> Result<(), PlantError> {
        match self.fields()?.into_iter().find(|field| !keys.contains(&field.name)) {
            Some(Self { name, place, .. }) => {
                Err(place.error(format!("`{name}` is not {what}; use one of {}", keys.join(", "))))
            }
            None => Ok(()),
        }
    }

    /// At most `most` fields, whose keys are names that an expression can hold.
    pub fn named_fields(&self, most: usize) -> Result<Vec<Self>, PlantError> {
        let fields = self.fields()?;
        if let Some(extra) = fields.get(most) {
            return Err(extra.place.error(format!("[{}] has more than {most} entries, which is the limit", self.name)));
        }
        for Self { name, place, .. } in &fields {
            let is_word = name.starts_with(|first: char| !first.is_numeric())
                && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            if !is_word || name.len() > MAX_NAME_BYTES {
                return Err(place.error(format!(
                    "`{name}` cannot be a name; use up to {MAX_NAME_BYTES} letters, digits and underscores, and begin with a letter"
                )));
            }
            if !matches!(Expr::parse(name), Ok(Expr { kind: Kind::Name(_), .. })) {
                return Err(place.error(format!("`{name}` is a word of the expression language; choose another name")));
            }
        }
        Ok(fields)
    }

    pub fn items(&self) -> Result<Vec<Self>, PlantError> {
        let list = self.value().and_then(Value::as_array).ok_or_else(|| self.must_be("a list"))?;
        let place = |item: &Value| item.span().map_or(self.place, |span| self.reader.place(span.start));
        Ok(list.iter().map(|item| Self { place: place(item), content: Content::Value(item), ..*self }).collect())
    }

    pub fn text(&self) -> Result<&'a str, PlantError> {
        self.value().and_then(Value::as_str).ok_or_else(|| self.must_be("text in quotes"))
    }

    pub fn number(&self) -> Result<f64, PlantError> {
        let number =
            self.value().and_then(|value| value.as_float().or(value.as_integer().map(|integer| integer as f64)));
        number.filter(|number| !number.is_nan()).ok_or_else(|| self.must_be("a number"))
    }

    pub fn formula(&self) -> Result<Formula, PlantError> {
        let Ok(text) = self.text() else {
            let number = self.number().map_err(|_| self.must_be("a number, or an expression in quotes"))?;
            return Ok(Formula { expr: Kind::Number(number).into(), text: String::new(), place: self.place });
        };
        // The text begins after its quotes. If escapes have changed it, places within it are only close.
        let written = self.value().and_then(Value::span).unwrap_or_default();
        let quotes = self.reader.document.raw()[written.clone()].find(text).unwrap_or(0);
        let place = self.reader.place(written.start + quotes);
        let expr = Expr::parse(text).map_err(|error| place.after(&text[..error.span.start]).error(error.message))?;
        Ok(Formula { expr, text: text.to_owned(), place })
    }

    /// A lower and an upper limit, or `[]` for none.
    pub fn range(&self) -> Result<Option<[Formula; 2]>, PlantError> {
        match self.items().as_deref() {
            Ok([]) => Ok(None),
            Ok([low, high]) => Ok(Some([low.formula()?, high.formula()?])),
            _ => Err(self.must_be("a lower and an upper limit such as [-1, 1], or [] for none")),
        }
    }

    pub fn default(&self) -> Result<PlantDefault, PlantError> {
        let value = match self.value() {
            Some(Value::Integer(integer)) => DefaultValue::Integer(*integer.value()),
            Some(Value::Float(real)) => DefaultValue::Real(*real.value()),
            Some(Value::Boolean(flag)) => DefaultValue::Flag(*flag.value()),
            Some(Value::String(text)) => DefaultValue::Text(text.value().clone()),
            _ => return Err(self.must_be("one value, since only a grid has axes")),
        };
        Ok(PlantDefault { name: self.name.to_owned(), place: self.place, value })
    }
}
