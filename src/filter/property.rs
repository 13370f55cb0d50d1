//! Declaring an element's properties. Each is one row that ties a name to a field of the element's settings.
//! Its default is that field's value in `Default::default()`.

use std::ops::RangeInclusive;

use glib::translate::{FromGlib, IntoGlib};
use glib::value::FromValue;
use glib::{ParamSpec, Value};
use gst::prelude::*;

/// The values of all of an element's properties.
pub trait ElementSettings: Clone + Default + PartialEq + Send + Sync + 'static {
    fn properties() -> &'static [Property<Self>];
}

/// Finds a field, such as `|settings| &mut settings.levels`.
type Field<S, T> = fn(&mut S) -> &mut T;
type Getter<S> = Box<dyn Fn(&mut S) -> Value + Send + Sync>;
type Setter<S> = Box<dyn Fn(&mut S, &Value) + Send + Sync>;

pub struct Property<S> {
    pub spec: ParamSpec,
    getter: Getter<S>,
    setter: Setter<S>,
}

/// A string property's value. The bindings would panic on text that is not UTF-8.
pub(super) fn text_in(value: &Value) -> Option<String> {
    let text = value.get::<Option<&glib::GStr>>().ok().flatten();
    text.map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned())
}

impl<S: Default + 'static> Property<S> {
    /// For a property that is not simply one field.
    pub fn with_accessors<T: Into<Value> + for<'a> FromValue<'a> + 'static>(
        spec: ParamSpec,
        get: impl Fn(&mut S) -> T + Send + Sync + 'static,
        set: impl Fn(&mut S, T) + Send + Sync + 'static,
    ) -> Self {
        Self {
            spec,
            getter: Box::new(move |settings| get(settings).into()),
            // GObject has checked the type. Only an array that was never initialised has no value.
            setter: Box::new(move |settings, value| value.get().into_iter().for_each(|value| set(settings, value))),
        }
    }

    pub fn with_spec<T: Clone + Into<Value> + for<'a> FromValue<'a> + 'static>(
        spec: ParamSpec,
        field: Field<S, T>,
    ) -> Self {
        Self::with_accessors(spec, move |settings| field(settings).clone(), move |settings, new| *field(settings) = new)
    }

    pub fn flag(name: &str, field: Field<S, bool>, blurb: &str) -> Self {
        let builder = glib::ParamSpecBoolean::builder(name).default_value(*field(&mut S::default()));
        Self::with_spec(builder.blurb(blurb).mutable_playing().controllable().build(), field)
    }

    pub fn choice<T>(name: &str, field: Field<S, T>, blurb: &str) -> Self
    where
        T: Copy + StaticType + FromGlib<i32> + IntoGlib<GlibType = i32> + Into<Value> + for<'a> FromValue<'a> + 'static,
    {
        let builder = glib::ParamSpecEnum::builder_with_default(name, *field(&mut S::default()));
        Self::with_spec(builder.blurb(blurb).mutable_playing().controllable().build(), field)
    }

    pub fn count(name: &str, field: Field<S, u32>, range: RangeInclusive<u32>, blurb: &str) -> Self {
        let builder = glib::ParamSpecUInt::builder(name).default_value(*field(&mut S::default()));
        let builder = builder.minimum(*range.start()).maximum(*range.end());
        Self::with_spec(builder.blurb(blurb).mutable_playing().controllable().build(), field)
    }

    /// A number of pixels. Its type is a signed integer, as in `videocrop`.
    pub fn pixels(name: &str, field: Field<S, u32>, blurb: &str) -> Self {
        Self::with_accessors(
            glib::ParamSpecInt::builder(name).minimum(0).blurb(blurb).mutable_playing().controllable().build(),
            move |settings| field(settings).cast_signed(),
            move |settings, new: i32| *field(settings) = new.cast_unsigned(),
        )
    }

    pub fn number(name: &str, field: Field<S, f64>, range: RangeInclusive<f64>, blurb: &str) -> Self {
        let builder = glib::ParamSpecDouble::builder(name).default_value(*field(&mut S::default()));
        let builder = builder.minimum(*range.start()).maximum(*range.end());
        Self::with_spec(builder.blurb(blurb).mutable_playing().controllable().build(), field)
    }

    /// An array such as `<0.5,1>`. Its items have no spec, with which GObject would drop NaN and leave the old value
    /// in use. What is not a number becomes NaN, and the element then refuses it with an error on the bus.
    pub fn numbers(name: &str, field: Field<S, Vec<f64>>, blurb: &str) -> Self {
        let number =
            |item: &glib::SendValue| item.transform::<f64>().ok().and_then(|n| n.get().ok()).unwrap_or(f64::NAN);
        Self::with_accessors(
            gst::ParamSpecArray::builder(name).blurb(blurb).mutable_playing().build(),
            move |settings| gst::Array::new(field(settings).iter().copied()),
            move |settings, new: gst::Array| *field(settings) = new.iter().map(number).collect(),
        )
    }

    /// Null counts as empty.
    pub fn text(name: &str, field: Field<S, String>, blurb: &str) -> Self {
        let default = field(&mut S::default()).clone();
        Self {
            spec: glib::ParamSpecString::builder(name).default_value(&*default).blurb(blurb).mutable_playing().build(),
            getter: Box::new(move |settings| field(settings).to_value()),
            setter: Box::new(move |settings, value| *field(settings) = text_in(value).unwrap_or_default()),
        }
    }

    /// The same property, of an element that has these settings among its own.
    pub fn within<Outer: 'static>(self, part: Field<Outer, S>) -> Property<Outer> {
        let Self { spec, getter, setter } = self;
        Property {
            spec,
            getter: Box::new(move |outer| getter(part(outer))),
            setter: Box::new(move |outer, value| setter(part(outer), value)),
        }
    }

    /// Also calls `note` whenever the property is set, for one that acts differently until then.
    pub fn on_set(self, note: fn(&mut S)) -> Self {
        let setter = self.setter;
        let noting: Setter<S> = Box::new(move |settings, value| {
            setter(settings, value);
            note(settings);
        });
        Self { setter: noting, ..self }
    }

    pub fn get(&self, settings: &mut S) -> Value {
        (self.getter)(settings)
    }

    pub fn set(&self, settings: &mut S, value: &Value) {
        (self.setter)(settings, value);
    }
}
