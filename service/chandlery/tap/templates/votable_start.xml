<?xml version="1.0" encoding="UTF-8"?>
<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">
<RESOURCE type="results">
<INFO name="QUERY_STATUS" value="OK"/>
<TABLE name="result">
{% for field in fields %}
<FIELD{{ {
  "name": field.name,
  "datatype": field.datatype.name,
  "arraysize": field.datatype.arraysize,
  "xtype": field.datatype.xtype,
  "unit": field.unit,
  "ucd": field.ucd,
} | xmlattr }}>{% if field.description %}<DESCRIPTION>{{ field.description }}</DESCRIPTION>{% endif %}</FIELD>
{% endfor %}
<DATA><BINARY2><STREAM encoding="base64">
