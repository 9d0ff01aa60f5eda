<?xml version="1.0" encoding="UTF-8"?>
{# The whole table set, or with `single_table` that table alone. #}
{% set namespaces = {
  "xmlns:vosi": "http://www.ivoa.net/xml/VOSITables/v1.0",
  "xmlns:vs": "http://www.ivoa.net/xml/VODataService/v1.1",
  "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
} %}
{% macro render_table(table) %}
<name>{{ table.name }}</name>
<description>{{ table.description }}</description>
{% for field in table.fields if with_columns %}
<column std="{{ (table.schema == 'TAP_SCHEMA') | lower }}">
  <name>{{ field.adql_name }}</name>
  {% for tag in ["description", "unit", "ucd"] if field[tag] %}
  <{{ tag }}>{{ field[tag] }}</{{ tag }}>
  {% endfor %}
  <dataType xsi:type="vs:VOTableType"{{ {
    "arraysize": field.datatype.arraysize, "extendedType": field.datatype.xtype,
  } | xmlattr }}>{{ field.datatype.name }}</dataType>
  <flag>principal</flag>
</column>
{% endfor %}
{% for key in table.foreign_keys if with_columns %}
<foreignKey>
  <targetTable>{{ key.target_table }}</targetTable>
  <fkColumn>
    <fromColumn>{{ key.from_column }}</fromColumn>
    <targetColumn>{{ key.target_column }}</targetColumn>
  </fkColumn>
</foreignKey>
{% endfor %}
{% endmacro %}
{% if single_table is defined %}
<vosi:table type="view"{{ namespaces | xmlattr }}>
{{ render_table(single_table) }}</vosi:table>
{% else %}
<vosi:tableset{{ namespaces | xmlattr }}>
{% for schema, description in schemas.items() %}
<schema>
<name>{{ schema }}</name>
<description>{{ description }}</description>
{% for table in tables if table.schema == schema %}
<table type="view">
{{ render_table(table) }}</table>
{% endfor %}
</schema>
{% endfor %}
</vosi:tableset>
{% endif %}
