<?xml version="1.0" encoding="UTF-8"?>
{% macro render_interface(path, use="full", is_public=false, type="vs:ParamHTTP", version=none) %}
<interface{{ {"xsi:type": type, "role": "std", "version": version} | xmlattr }}>
      <accessURL use="{{ use }}">{{ url }}{{ path }}</accessURL>
      {% if not is_public %}
      <securityMethod standardID="ivo://ivoa.net/sso#BasicAA"/>
      {% endif %}
    </interface>
{%- endmacro %}
{% macro render_features(type, forms) %}
<languageFeatures type="ivo://ivoa.net/std/TAPRegExt#features-{{ type }}">
        {% for form in forms %}
        <feature><form>{{ form | upper }}</form></feature>
        {% endfor %}
      </languageFeatures>
{%- endmacro %}
<vosi:capabilities
    xmlns:vosi="http://www.ivoa.net/xml/VOSICapabilities/v1.0"
    xmlns:tr="http://www.ivoa.net/xml/TAPRegExt/v1.0"
    xmlns:vr="http://www.ivoa.net/xml/VOResource/v1.0"
    xmlns:vs="http://www.ivoa.net/xml/VODataService/v1.1"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <capability standardID="ivo://ivoa.net/std/TAP" xsi:type="tr:TableAccess">
    {{ render_interface("", use="base", version="1.1") }}
    <language>
      <name>ADQL</name>
      <version ivo-id="ivo://ivoa.net/std/ADQL#v2.0">2.0</version>
      <version ivo-id="ivo://ivoa.net/std/ADQL#v2.1">2.1</version>
      <languageFeatures type="ivo://ivoa.net/std/TAPRegExt#features-udf">
        {% for signature, description in user_defined_functions.items() %}
        <feature><form>{{ signature }}</form><description>{{ description }}</description></feature>
        {% endfor %}
      </languageFeatures>
      {{ render_features("adqlgeo", geometry_functions) }}
      {{ render_features("adql-string", ["lower", "upper", "ilike"]) }}
      {{ render_features("adql-sets", ["union", "except", "intersect"]) }}
      {{ render_features("adql-common-table", ["with"]) }}
      {{ render_features("adql-type", ["cast"]) }}
      {{ render_features("adql-offset", ["offset"]) }}
    </language>
    <outputFormat ivo-id="ivo://ivoa.net/std/TAPRegExt#output-votable-binary2">
      <mime>application/x-votable+xml</mime>
      <alias>votable</alias>
    </outputFormat>
    <outputFormat>
      <mime>text/csv</mime>
      <alias>csv</alias>
    </outputFormat>
    <retentionPeriod>
      <default>{{ retention_seconds }}</default>
      <hard>{{ retention_seconds }}</hard>
    </retentionPeriod>
    <executionDuration>
      <default>{{ execution_seconds }}</default>
      <hard>{{ execution_seconds }}</hard>
    </executionDuration>
    <outputLimit>
      <default unit="byte">{{ max_result_bytes }}</default>
      <hard unit="byte">{{ max_result_bytes }}</hard>
    </outputLimit>
  </capability>
  <capability standardID="ivo://ivoa.net/std/VOSI#capabilities">
    {{ render_interface("/capabilities", is_public=true) }}
  </capability>
  <capability standardID="ivo://ivoa.net/std/VOSI#availability">
    {{ render_interface("/availability", is_public=true) }}
  </capability>
  <capability standardID="ivo://ivoa.net/std/VOSI#tables-1.1">
    {{ render_interface("/tables") }}
  </capability>
  <capability standardID="ivo://ivoa.net/std/DALI#examples">
    {{ render_interface("/examples", type="vr:WebBrowser") }}
  </capability>
</vosi:capabilities>
